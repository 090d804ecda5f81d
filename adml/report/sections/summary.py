"""The answer, in plain words."""

from adml.evaluation.bootstrap import Interval
from adml.evaluation.selection import selection_corrected_auc
from adml.report.document import Section
from adml.report.evidence import Evidence, Model
from adml.report.figures import GUIDE, Figure, colour, forest, forest_height, panels, short
from adml.report.sections.comparison import against_best
from adml.report.tables import number

ALPHA = 0.05


def _spelled(interval: Interval) -> str:
    return f"{number(interval.value)} (95% interval {number(interval.low)} to {number(interval.high)})"


def _headline(evidence: Evidence, corrected: Interval) -> str:
    best, n = evidence.best, len(evidence.models)
    chance = " That is not clearly better than chance, 0.5." if corrected.low <= 0.5 else ""
    if evidence.design == "outside":
        return (
            f"With nothing refitted, {best.label} has an AUC of {_spelled(corrected)} on this cohort.{chance}"
        )
    taken = "over all sites" if evidence.pooled else "averaged over the test folds"
    if n == 1 and evidence.pooled:
        return f"The only model, {best.label}, has an AUC of {_spelled(corrected)} {taken}.{chance}"
    if n == 1:
        return (
            f"The only model, {best.label}, has an AUC of {number(evidence.auc(best))} {taken}. "
            f"Over all tested subjects at once, it is {_spelled(corrected)}.{chance}"
        )
    return (
        f"The best of {n} models is {best.label}, with an AUC of {number(evidence.auc(best))} {taken}. "
        f"Corrected for having been chosen, its AUC is {_spelled(corrected)}.{chance}"
    )


def _verdict(evidence: Evidence, rival: Model) -> str:
    found = against_best(evidence)[rival]
    if found.t is None:
        return "Their difference cannot be tested, since fewer than two test folds hold every class."
    if found.t.p is None or found.t_p is None:
        return "Their difference cannot be tested, since it is the same in every fold."
    verdict = "The two do not differ significantly" if found.t_p >= ALPHA else "The two differ significantly"
    plain, adjusted = ("p < 0.001" if p < 0.001 else f"p = {p:.3f}" for p in (found.t.p, found.t_p))
    n = len(evidence.models) - 1
    holm = f", and {adjusted} after Holm's adjustment for {n} comparisons" if n > 1 else ""
    difference = _spelled(Interval(*found.t[:3]))
    return f"{verdict}: the difference per fold is {difference}; {plain} by the corrected t-test{holm}."


def _baseline(evidence: Evidence) -> str:
    baseline = evidence.baseline
    if baseline is None:
        return "No simple baseline was run. Add logistic or boosting to learn whether one would do as well."
    if baseline is not evidence.best:
        rival, opening = baseline, "The best simple baseline is"
    elif len(evidence.models) > 1:
        rival, opening = evidence.ranked[1], "It is itself a simple baseline. The runner-up is"
    else:
        return "It is itself a simple baseline."
    return (
        f"{opening} {rival.label}, with an AUC of {number(evidence.auc(rival))}. {_verdict(evidence, rival)}"
    )


def _ranking(evidence: Evidence) -> Figure:
    models = evidence.ranked
    canvas, (axes,) = panels(1, columns=1, height=forest_height(len(models)))
    intervals = [evidence.pooled_aucs[model] for model in models]
    forest(axes, [short(model.label) for model in models], intervals, [colour(evidence, m) for m in models])
    for row, model in enumerate(models):
        areas = evidence.fold_aucs[model]
        axes.plot(areas, [row] * len(areas), "|", color=colour(evidence, model), markersize=6, alpha=0.55)
    axes.axvline(0.5, **GUIDE)
    axes.set(xlabel="AUC" if evidence.binary else "AUC, macro one against the rest", xlim=(None, 1.005))
    caption = (
        "AUC over all tested subjects, with its 95% interval. Ticks are single test folds; 0.5 is chance."
    )
    return Figure.of(canvas, "auc", caption)


def summary(evidence: Evidence) -> Section:
    candidates = {model.label: model.probabilities for model in evidence.ranked}
    corrected = selection_corrected_auc(evidence.y, evidence.cohort.groups, candidates, seed=evidence.seed)
    section = Section("Summary", [_headline(evidence, corrected)])
    if evidence.design == "outside":
        section.blocks.append(f"The model is {evidence.origin}.")
    else:
        champion = evidence.champion
        section.blocks.append(_baseline(evidence))
        if champion is not evidence.best:
            section.blocks.append(
                "The best candidate for promotion, among fusion models that are not ablations, is "
                f"{champion.label}, with an AUC of {number(evidence.auc(champion))}. The sections on "
                "subgroups and reliance are about that one."
            )
        section.blocks.append(_ranking(evidence))
        section.metrics = dict(zip(("corrected_auc", "corrected_auc_low", "corrected_auc_high"), corrected))
    return section
