"""The parts of a report that need each fold's fitted model: importance, and checks of synthetic rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from adml.data.layout import Layout
from adml.engine.experiment import Experiment
from adml.engine.results import Result
from adml.engine.scheduler import run_jobs
from adml.evaluation.importance import summarise
from adml.evaluation.subgroups import one_per_person
from adml.models.products import sampler_of
from adml.report.evidence import Evidence, Part, Reliance, Synthetic
from adml.stages.evaluate import examine_jobs

# Budgets count rows to score, not seconds, so that a report is the same on any machine.
ITEM_ROWS, GROUP_ROWS = 12_000, 3_000
MIN_SUBJECTS = 8  # per item; with more items than allow for that, only groups are tried
MAX_FOLDS = 10
MAX_FIDELITY_FOLDS = 5

Parts = dict[Part, list[str]]  # with each part's columns


def _parts(layout: Layout) -> list[tuple[Parts, int]]:
    """Groups, then single items, each with the number of subjects on which to try one."""
    groups: Parts = {}
    items: Parts = {}
    for modality in layout.modalities:
        part = partial(Part, modality=modality.name)
        groups[part("modality", name=modality.name)] = modality.columns
        for name, nodes in modality.domains.items():
            groups[part("domain", name=name)] = [c for node in nodes for c in modality.nodes[node]]
        for name, columns in modality.nodes.items():
            items[part("region" if modality.atlas else "item", name=modality.name_of(name))] = columns
    levels = [(groups, max(GROUP_ROWS // len(groups), MIN_SUBJECTS)), (items, ITEM_ROWS // len(items))]
    return [(parts, n) for parts, n in levels if n >= MIN_SUBJECTS]


def _held_out(experiment: Experiment) -> dict[int, np.ndarray]:
    """For some folds, positions among the test rows, such that no person comes twice."""
    folds, people = experiment.folds, experiment.cohort.groups
    chosen: dict[int, np.ndarray] = {}
    seen = np.zeros(people.max() + 1, dtype=bool)
    for index in sorted(range(len(folds)), key=lambda k: (folds[k].repeat, -len(folds[k].test))):
        person = people[folds[index].test]
        rows = one_per_person(person)
        rows = rows[~seen[person[rows]]]
        if len(rows) > 1 and len(chosen) < MAX_FOLDS:
            chosen[index], seen[person[rows]] = rows, True
    return chosen


def examine(
    experiment: Experiment, evidence: Evidence, results: Sequence[Result]
) -> tuple[Reliance, Synthetic | None]:
    """What the champion relies on, and how good its generator is, or else that of the best model with one."""
    by_label, held_out = {result.label: result for result in results}, _held_out(experiment)
    champion = by_label[evidence.champion.label].model(experiment)
    levels = _parts(champion.estimator.layout_for(experiment.cohort.X))
    n_subjects = sum(map(len, held_out.values()))
    columns_of = [(list(parts.values()), n) for parts, n in levels]
    scoring, checking = [], []
    for fold, rows in held_out.items():
        estimator = champion.for_fold(fold)
        work = partial(examine_jobs.effects, columns_of, rows, len(rows) / n_subjects)
        scoring.append(experiment.job(champion.label, estimator, fold, estimator.all_steps(), work))

    maker = next(
        (m for m in (evidence.champion, *evidence.ranked) if sampler_of(by_label[m.label].estimator)), None
    )
    if maker:
        model = by_label[maker.label].model(experiment)
        for fold in list(held_out)[:MAX_FIDELITY_FOLDS]:
            if sampler := sampler_of(estimator := model.for_fold(fold)):
                check = partial(examine_jobs.synthetic_checks, sampler, fold)
                checking.append(experiment.job(model.label, estimator, fold, sampler.steps, check))

    done = dict(run_jobs(experiment, scoring + checking, "Examining the models"))
    importance: Reliance = {}
    for (parts, _), effects in zip(levels, zip(*(done[job] for job in scoring))):
        importance |= zip(parts, summarise(np.concatenate(effects, axis=1)))
    if not maker:
        return importance, None
    columns = model.estimator.layout_for(experiment.cohort.X).columns
    return importance, Synthetic(maker, columns, [checks for job in checking if (checks := done[job])])
