"""What a stage found for one model over all folds, and how it is read back from the store."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adml.evaluation.metrics import scores
from adml.models import catalog, state
from adml.models.state import State
from adml.stages.experiment import Experiment
from adml.stages.jobs import mean_metrics
from adml.stages.pipeline import Model
from adml.tracking import packaging
from adml.tracking.runs import Record

RESULT = "result.safetensors"
MODEL_FILE = f"{packaging.FOLDER}/{packaging.DATA}"
KIND = "adml.kind"  # generator, encoder or classifier


@dataclass(frozen=True)
class Result:
    """`folds` has an entry per test fold, with its "metrics" and "curves" (name -> mean over inner splits).

    A classifier's entries also have "p" (test rows, classes), "decisions" and "threshold". A generator's
    and an encoder's metrics are the synthetic-real distances, such as "mmd/AD" and "mmd_floor/AD".
    """

    kind: str
    label: str
    method: str
    ablation: bool
    settings: list[dict[str, Any]]  # one, or for a tuned model one per fold and last for all subjects
    folds: list[State]
    metrics: dict[str, float]  # means over the folds; pooled for leave-one-site-out
    spread: dict[str, float]  # standard deviations over the folds
    facts: dict[str, Any]  # of the fit on all subjects: its "columns", "holds_rows" and any "threshold"
    upstream: dict[str, str]  # "generator" and "encoder" -> the key of that result
    key: str
    run_id: str = ""
    reused: bool = False

    @property
    def family(self) -> catalog.Family:
        return catalog.CATALOG[self.method].family

    def model(self, experiment: Experiment) -> Model:
        """The unfitted model again; jobs on it find its fitted steps in the store."""
        estimators = [catalog.create(self.method, settings) for settings in self.settings]
        for estimator in estimators:
            estimator.layout = experiment.cohort.layout
        return Model(
            self.label, estimators[-1], self.ablation, tuple(estimators) if len(estimators) > 1 else ()
        )

    def out_of_fold(self, experiment: Experiment) -> np.ndarray:
        """(repeats, rows, classes), with NaN where a repeat did not test a row."""
        shape = experiment.folds[-1].repeat + 1, len(experiment.y), len(experiment.cohort.classes)
        p = np.full(shape, np.nan)
        for fold, found in zip(experiment.folds, self.folds):
            p[fold.repeat, fold.test] = found["p"]
        return p


def summarise(experiment: Experiment, folds: list[State]) -> tuple[dict[str, float], dict[str, float]]:
    """Each metric's mean and standard deviation over the folds where it is defined."""
    means = mean_metrics(folds)
    if "p" in folds[0] and experiment.pipeline.splits.kind == "site":
        y = experiment.y[np.concatenate([fold.test for fold in experiment.folds])]
        return means | scores(
            y, *(np.concatenate([f[name] for f in folds]) for name in ("p", "decisions"))
        ), {}
    values = {name: [fold["metrics"][name] for fold in folds if name in fold["metrics"]] for name in means}
    return means, {name: float(np.std(found, ddof=1)) for name, found in values.items() if len(found) > 1}


def read(experiment: Experiment, record: Record | None) -> Result | None:
    """The run's result, if it and its model are whole."""
    if record and (data := experiment.runs.read(record, RESULT)) and experiment.runs.has(record, MODEL_FILE):
        return replace(Result(**state.loads(data)), run_id=record.run_id, reused=True)
    return None


def stored(experiment: Experiment, kind: str = "classifier") -> list[Result]:
    """Every finished result on this experiment's data and folds, newest first."""
    found = (read(experiment, record) for record in experiment.runs.search(experiment.scope | {KIND: kind}))
    return [result for result in found if result]


def latest(experiment: Experiment) -> list[Result]:
    """The newest stored classifier under each label, the pipeline's first, and the champion."""
    found = stored(experiment)
    by_label = {result.label: result for result in found[::-1]}
    champion = experiment.registry.aliased(f"{experiment.cohort.name}-classifier", "champion")
    for result in found:
        if champion and result.run_id == champion.run_id and by_label[result.label] is not result:
            by_label[f"{result.label}_champion"] = replace(result, label=f"{result.label}_champion")
    return [by_label.pop(m.label) for m in experiment.models if m.label in by_label] + list(by_label.values())


def upstream(experiment: Experiment, result: Result, kind: str) -> Result | None:
    """The generator's or the encoders' result behind a classifier."""
    return read(experiment, experiment.runs.find(result.upstream[kind])) if kind in result.upstream else None
