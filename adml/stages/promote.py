"""Give the `champion` alias to the best model, if it earns it, and to its generator and encoders."""

from dataclasses import dataclass
from typing import Any

from adml.errors import UserError
from adml.evaluation.metrics import HIGHER_IS_BETTER
from adml.evaluation.selection import selection_corrected_auc
from adml.models.served import ServedClassifier
from adml.stages import card, console, results
from adml.stages.experiment import Experiment
from adml.stages.results import Result
from adml.stages.train import register
from adml.tracking.registry import Registry, Version

BY_HAND = "chosen_by_hand"  # a version tag


@dataclass(frozen=True)
class Rules:
    metric: str = "auc"
    among: str = "fusion"  # or "all"
    no_rows: bool = False
    force: bool = False  # replace a champion that was scored on other data or folds
    dry_run: bool = False
    routine: bool = False  # the end of `adml run`, which leaves a champion chosen by hand alone

    def admits(self, result: Result) -> bool:
        fusion = result.family == "fusion" and not result.ablation
        return (fusion or self.among == "all") and not (self.no_rows and result.facts["holds_rows"])

    def merit(self, score: float) -> float:
        return score if HIGHER_IS_BETTER[self.metric] else -score


@dataclass(frozen=True)
class Verdict:
    champion: Version | None  # after this decision
    reason: str

    def summary(self) -> dict[str, Any]:
        if not (version := self.champion):
            return {"champion": None, "reason": self.reason}
        about = {
            "model": version.tags["model"],
            "uri": f"models:/{version.name}@champion",
            "version": version.number,
        }
        return {"champion": about, "reason": self.reason}


def promote(experiment: Experiment, rules: Rules) -> Verdict:
    registry, name = experiment.registry, f"{experiment.cohort.name}-classifier"
    with registry.locked():
        champion = registry.aliased(name, "champion")
        winner, reason = _decide(experiment, rules, champion)
        if rules.dry_run:
            return Verdict(champion, f"Dry run, so nothing changed. {reason}")
        if champion := winner or champion:
            _crown(registry, champion)  # for a standing champion, this mends what a kill left half done
            _crown_spares(experiment)
            if not rules.routine:
                by_hand = (rules.metric, rules.among, rules.no_rows) != ("auc", "fusion", False)
                registry.annotate(champion, {BY_HAND: by_hand})
        return Verdict(champion, reason)


def _decide(experiment: Experiment, rules: Rules, champion: Version | None) -> tuple[Version | None, str]:
    """The version that should take over, if any, and why."""
    scored = [result for result in results.stored(experiment)[::-1] if rules.metric in result.metrics]
    candidates = [result for result in scored if rules.admits(result)]
    if not candidates:
        wider = "" if rules.among == "all" else " `adml promote --among all` admits baselines and ablations."
        return None, f"No model on these data and folds is a candidate.{wider}"

    def merit(result: Result) -> float:
        return rules.merit(result.metrics[rules.metric])

    def named(result: Result) -> str:
        return f"{result.label} ({rules.metric} {result.metrics[rules.metric]:.3f})"

    best = max(candidates, key=merit)
    simple = max((r for r in scored if r.family == "simple" and not r.ablation), key=merit, default=best)
    if merit(simple) > merit(best):
        console.say(
            f"A simple baseline scores higher than every candidate: {named(simple)} against {named(best)}."
        )
    if champion and (kept := _defence(experiment, rules, champion, best)):
        return None, kept
    predictions = {result.run_id: result.out_of_fold(experiment) for result in candidates}
    corrected = selection_corrected_auc(experiment.y, experiment.cohort.groups, predictions)
    interval = card.interval_text(corrected)
    if corrected.low <= 0.5:
        return None, f"{named(best)} is not clearly better than chance: its corrected AUC is {interval}."
    version = register(experiment, best)
    if not _sound(experiment.registry, version):
        return None, f"{named(best)} does not reproduce its check predictions when loaded from the registry."
    if not rules.dry_run:
        experiment.registry.annotate(version, *card.chosen(version, corrected, len(candidates)))
    return (
        version,
        f"{named(best)} is the best of {len(candidates)}. Corrected for that choice, its AUC is {interval}.",
    )


def _defence(experiment: Experiment, rules: Rules, champion: Version, best: Result) -> str | None:
    """Why the champion stays, if it does."""
    score = f"{rules.metric} {float(champion.tags[rules.metric]):.3f}"
    title = f"The champion, {champion.tags['model']} (version {champion.number}, {score}),"
    if rules.routine and champion.tags.get(BY_HAND) == "True":
        return f"{title} was chosen by hand, so only `adml promote` replaces it."
    if champion.run_id == best.run_id:
        return f"{title} is still the best."
    if any(champion.tags.get(tag) != value for tag, value in experiment.scope.items()):
        advice = "`adml promote --force` replaces it."
        return (
            None
            if rules.force
            else f"{title} was scored on other data or folds, so scores do not compare. {advice}"
        )
    if rules.no_rows and champion.tags["holds_rows"] == "True":
        return None
    ahead = rules.merit(best.metrics[rules.metric]) > rules.merit(float(champion.tags[rules.metric]))
    return (
        None
        if ahead or not _sound(experiment.registry, champion)
        else f"{title} is not beaten by {best.label}."
    )


def _sound(registry: Registry, version: Version) -> bool:
    try:
        model = registry.load(version)
    except UserError:
        return False
    return isinstance(model, ServedClassifier) and model.reproduces_checks()


def _crown(registry: Registry, version: Version) -> None:
    """A champion with no generator or encoders behind it leaves those aliases where they are."""
    cohort = version.name.removesuffix("-classifier")
    numbers = {kind: version.tags.get(f"{kind}_version") for kind in ("generator", "encoder")}
    for kind, number in (numbers | {"classifier": str(version.number)}).items():
        current = registry.aliased(name := f"{cohort}-{kind}", "champion")
        if number and (current is None or current.number != int(number)):
            registry.set_alias(name, "champion", int(number))
            registry.set_alias(name, "previous", current.number if current else None)


def _crown_spares(experiment: Experiment) -> None:
    """Where no champion has had a generator or encoders, those behind the best model that does stand in."""
    registry, name = experiment.registry, experiment.cohort.name
    for kind in ("generator", "encoder"):
        if registry.aliased(f"{name}-{kind}", "champion") is None:
            having = [r for r in results.stored(experiment) if kind in r.upstream and not r.ablation]
            best = max(having, key=lambda result: result.metrics.get("auc", 0), default=None)
            if best and (behind := results.upstream(experiment, best, kind)):
                registry.set_alias(f"{name}-{kind}", "champion", register(experiment, behind).number)


def rollback(experiment: Experiment, *, dry_run: bool = False) -> Verdict:
    """Swap `champion` and `previous`."""
    registry, name = experiment.registry, f"{experiment.cohort.name}-classifier"
    with registry.locked():
        if (previous := registry.aliased(name, "previous")) is None:
            raise UserError(f"'{name}' has no previous champion to go back to.")
        if not _sound(registry, previous):
            raise UserError(
                f"{previous.uri} no longer reproduces its check predictions, so the champion stays."
            )
        reason = f"Back to {previous.tags['model']} (version {previous.number})."
        if dry_run:
            return Verdict(registry.aliased(name, "champion"), f"Dry run, so nothing changed. {reason}")
        _crown(registry, previous)
        registry.annotate(previous, {BY_HAND: True})
        return Verdict(previous, reason)
