"""Give the `champion` alias to the best model, if it earns it, and to its generator and encoders."""

import shlex
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from adml.engine import card, console, results
from adml.engine.experiment import Experiment
from adml.engine.results import Result
from adml.errors import UserError
from adml.evaluation.metrics import HIGHER_IS_BETTER
from adml.evaluation.selection import Judgement
from adml.stages.choice import Rules, choose
from adml.stages.train import register
from adml.tracking.registry import Registry, Version

BY_HAND = "chosen_by_hand"  # a version tag


@dataclass(frozen=True)
class Verdict:
    champion: Version | None  # after this decision
    reason: str

    def summary(self) -> dict[str, Any]:
        if not (version := self.champion):
            return {"champion": None, "reason": self.reason}
        about = {"model": version.label, "uri": f"models:/{version.name}@champion", "version": version.number}
        return {"champion": about, "reason": self.reason}


def promote(experiment: Experiment, rules: Rules | None = None, *, force: bool = False) -> Verdict:
    """Without `rules`, as at the end of `adml run`, a champion that was chosen by hand stays.

    `force` replaces a champion that was scored on other data or folds.
    """
    registry = experiment.registry
    with nullcontext() if experiment.dry_run else registry.locked():
        champion = registry.aliased(f"{experiment.cohort.name}-classifier", "champion")
        fault = champion and _fault(registry, champion)
        winner, reason = _decide(experiment, rules, None if fault else champion, force)
        reason = f"{reason} The champion cannot be used: {fault}" if fault and not winner else reason
        if experiment.dry_run:
            return Verdict(champion, f"Dry run, so nothing changed. {reason}")
        if champion := winner or champion:
            _crown(registry, champion)  # for a standing champion, this mends what a kill left half done
            _crown_stand_ins(experiment)
            if winner:
                registry.annotate(winner, {BY_HAND: rules not in (None, Rules())} | (rules or Rules()).tags())
        return Verdict(champion, reason)


def _decide(
    experiment: Experiment, given: Rules | None, champion: Version | None, force: bool
) -> tuple[Version | None, str]:
    """The version that has won, if any, and why."""
    by_hand = given is None and champion is not None and champion.tags.get(BY_HAND) == "True"
    rules = Rules.behind(champion) if by_hand else given or Rules()
    if not (choice := choose(experiment, rules, champion)):
        wider = "" if rules.among == "all" else " `adml promote --among all` admits baselines and ablations."
        return None, f"No model on these data and folds is a candidate.{wider}"

    def named(result: Result) -> str:
        return f"{result.label} ({rules.metric} {result.metrics[rules.metric]:.3f})"

    best, judgement = choice.winner, choice.judgement
    scored = [r for r in results.stored(experiment) if rules.metric in r.metrics]
    simple = max(
        (r for r in scored if r.family == "simple" and not r.ablation), key=rules.merit, default=best
    )
    if rules.merit(simple) > rules.merit(best):
        console.say(
            f"A simple baseline scores higher than every candidate: {named(simple)} against {named(best)}."
        )
    standing = champion is not None and champion.run_id == best.run_id
    if champion and standing and not experiment.dry_run:  # there may be more candidates by now
        experiment.registry.annotate(champion, *card.chosen(champion, judgement))
    if champion and (kept := _why_it_stays(experiment, rules, champion, best, by_hand, force)):
        return None, kept
    if doubt := _doubt(judgement):
        return None, f"{named(best)} is not clearly better than chance: {doubt}."
    state = "is the champion, and still the best" if standing else "is the best"
    reason = f"{named(best)} {state} of {judgement.n}. {judgement.in_words()}"
    if experiment.dry_run:
        return None, reason
    version = register(experiment, best)
    if _fault(experiment.registry, version):
        return None, f"{named(best)} does not reproduce its check predictions when loaded from the registry."
    experiment.registry.annotate(version, *card.chosen(version, judgement))
    return version, reason


def _doubt(judgement: Judgement) -> str | None:
    """The first AUC that does not clear chance. Both the way of choosing and the winner itself must."""
    areas = {"corrected AUC": judgement.corrected, "own AUC": judgement.own}
    if judgement.by_site:
        if not judgement.own_within_sites or not judgement.corrected_within_sites:
            return "the site predicts the label, and no site has enough of every class to tell more"
        areas["AUC within sites, which predict the label,"] = judgement.own_within_sites
        areas["corrected AUC within sites, which predict the label,"] = judgement.corrected_within_sites
    return next((f"its {name} is {area}" for name, area in areas.items() if area.low <= 0.5), None)


def _why_it_stays(
    experiment: Experiment, rules: Rules, champion: Version, best: Result, by_hand: bool, force: bool
) -> str | None:
    title = f"The champion, {champion.label} (version {champion.number}),"
    if by_hand:
        return f"{title} was chosen by hand, so only `adml promote` replaces it."
    own = next((r for r in results.stored(experiment) if r.run_id == champion.run_id), None)
    comparable = all(champion.tags.get(tag) == value for tag, value in experiment.scope.items())
    if not own and not (comparable and rules.metric in champion.tags):
        why = (
            "was scored on other data or folds" if "adml.data" in champion.tags else "was not scored by adml"
        )
        return (
            None if force else f"{title} {why}, so scores do not compare. `adml promote --force` replaces it."
        )
    if champion.run_id == best.run_id or (rules.no_rows and champion.tags.get("holds_rows") != "False"):
        return None
    score = own.metrics[rules.metric] if own else float(champion.tags[rules.metric])
    ahead = rules.merit(best) > (score if HIGHER_IS_BETTER[rules.metric] else -score)
    return None if ahead else f"{title} at {rules.metric} {score:.3f}, is not beaten by {best.label}."


def _fault(registry: Registry, version: Version) -> str | None:
    try:
        registry.load(version)
    except UserError as error:
        return str(error)
    return None


def _crown(registry: Registry, version: Version) -> None:
    """A champion with no generator or encoders behind it leaves those aliases where they are."""
    cohort = version.name.removesuffix("-classifier")
    numbers = {kind: version.tags.get(f"{kind}_version") for kind in ("generator", "encoder")}
    for kind, number in (numbers | {"classifier": str(version.number)}).items():
        if number:
            registry.crown(f"{cohort}-{kind}", int(number))


def _crown_stand_ins(experiment: Experiment) -> None:
    """Where no champion has had a generator or encoders, those behind the best model that does stand in."""
    registry, name = experiment.registry, experiment.cohort.name
    for kind in ("generator", "encoder"):
        if registry.aliased(f"{name}-{kind}", "champion") is None:
            having = [r for r in results.stored(experiment) if kind in r.upstream and not r.ablation]
            best = max(having, key=lambda result: result.metrics.get("auc", 0), default=None)
            if best and (behind := results.upstream(experiment, best, kind)):
                registry.crown(f"{name}-{kind}", register(experiment, behind).number)


def require_these_folds(experiment: Experiment) -> None:
    """For when nothing is stored on these folds: stop if the user is likely to mean others."""
    stored = experiment.runs.search({"adml.data": experiment.cohort.digest, results.KIND: "classifier"})
    designs = []
    for params in (r.params for r in stored if r.tags["adml.folds"] != experiment.scope["adml.folds"]):
        kind, words = params["splits.kind"], []
        words += ["--folds", params["splits.folds"]] if kind == "kfold" else ["--set", f"splits.kind={kind}"]
        words += ["--set", f"splits.test_share={params['splits.test_share']}"] * (kind == "holdout")
        words += ["--repeats", params["splits.repeats"], "--seed", params["random_state"]] * (kind != "site")
        designs.append(shlex.join(words))
    if designs:
        raise UserError(
            "No model is stored for these folds, but some are for others on the same data. Add:\n  "
            + "\n  or ".join(dict.fromkeys(designs))
            + "\nTo train on these folds instead, use `adml run`."
        )


def rollback(experiment: Experiment) -> Verdict:
    """Swap `champion` and `previous`."""
    registry, name = experiment.registry, f"{experiment.cohort.name}-classifier"
    with nullcontext() if experiment.dry_run else registry.locked():
        if (previous := registry.previous(name)) is None:
            raise UserError(f"'{name}' has no previous champion to go back to.")
        if fault := _fault(registry, previous):
            raise UserError(f"The champion stays, since {previous.uri} cannot be used. {fault}")
        reason = f"Back to {previous.label} (version {previous.number})."
        if experiment.dry_run:
            return Verdict(registry.aliased(name, "champion"), f"Dry run, so nothing changed. {reason}")
        registry.annotate(previous, {BY_HAND: True})
        _crown(registry, previous)
        return Verdict(previous, reason)
