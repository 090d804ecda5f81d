"""The answer, in plain words."""

import numpy as np

from adml.evaluation.bootstrap import Interval
from adml.report.document import Section
from adml.report.evidence import Evidence, Predictions
from adml.report.figures import GUIDE, Figure, colour, forest, forest_height, panels, short
from adml.report.sections.comparison import against_best
from adml.report.tables import number

ALPHA = 0.05


def _headline(evidence: Evidence) -> str:
    label, model, area, judgement = evidence.choice
    corrected, n = judgement.corrected, judgement.n
    after = judgement.about_sites() + " That is not clearly better than chance, 0.5." * (
        min(each.low for each in (corrected, judgement.own, judgement.own_within_sites) if each) <= 0.5
    )
    if evidence.design == "outside":
        return f"With nothing refitted, {label} has an AUC of {corrected} on this cohort.{after}"
    taken = "over all sites" if evidence.pooled else "averaged over the test folds"
    kind = "candidate{} for promotion" if evidence.chosen else "model{}"
    after += " It is stored, but not among the models of this report." * (model is None)
    if n == 1 and evidence.pooled:
        return f"The only {kind.format('')}, {label}, has an AUC of {corrected} {taken}.{after}"
    if n == 1:
        return (
            f"The only {kind.format('')}, {label}, has an AUC of {number(area)} {taken}. "
            f"Over all tested subjects at once, it is {corrected}.{after}"
        )
    by = f" by {judgement.metric.replace('_', ' ')}" * (judgement.metric != "auc")
    return (
        f"The best of {n} {kind.format('s')}{by} is {label}, with an AUC of {number(area)} {taken}. "
        f"Corrected for having been chosen, its AUC is {corrected}.{after}"
    )


def _verdict(evidence: Evidence, rival: Predictions) -> str:
    tests, unit = against_best(evidence)[rival], evidence.fold_word
    if tests.t is None:
        return f"Their difference cannot be tested, since fewer than two {unit}s hold every class."
    if tests.t.p is None or tests.t_p is None:
        return f"Their difference cannot be tested, since it is the same in every {unit}."
    verdict = "The two do not differ significantly" if tests.t_p >= ALPHA else "The two differ significantly"
    plain, adjusted = ("p < 0.001" if p < 0.001 else f"p = {p:.3f}" for p in (tests.t.p, tests.t_p))
    n = len(evidence.models) - 1
    holm = f", and {adjusted} after Holm's adjustment for {n} comparisons" if n > 1 else ""
    difference = Interval(*tests.t[:3])
    return f"{verdict}: the difference per {unit} is {difference}; {plain} by the corrected t-test{holm}."


def _baseline(evidence: Evidence) -> str:
    best, baseline = evidence.best, evidence.baseline
    if baseline is None:
        return "No simple baseline was run. Add logistic or boosting to learn whether one would do as well."
    if len(evidence.models) == 1:
        return f"{best.label} is itself a simple baseline."
    rival = evidence.ranked[1] if baseline is best else baseline
    second = ", a simple baseline. The runner-up" if baseline is best else ". The best simple baseline"
    pair = f"The highest AUC here is that of {best.label}{second} is {rival.label}."
    by_fold = [evidence.fold_aucs[model] for model in (best, rival)]
    if not by_fold[0]:
        return f"{pair} {_verdict(evidence, rival)}"
    # These are the AUCs whose difference is tested. Pooled over sites they can differ, even in sign.
    ours, theirs = (number(float(np.mean(areas))) for areas in by_fold)
    basis = f"the {len(by_fold[0])} of {len(evidence.folds)} sites that hold every class"
    basis = f"Averaged over {basis}, on which the test rests, their" if evidence.pooled else "Their"
    return f"{pair} {basis} AUCs are {ours} and {theirs}. {_verdict(evidence, rival)}"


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
    section = Section("Summary", [_headline(evidence), evidence.cohort.strongest_text()])
    if evidence.design == "outside":
        section.blocks.append(f"The model is {evidence.origin}. {evidence.overlap}".strip())
        return section
    section.blocks.append(_baseline(evidence))
    if evidence.champion is not evidence.best:
        section.blocks.append(f"The sections on subgroups and reliance are about {evidence.champion.label}.")
    section.blocks.append(_ranking(evidence))
    names = "corrected_auc", "corrected_auc_low", "corrected_auc_high"
    section.metrics = dict(zip(names, evidence.choice.judgement.corrected))
    return section
