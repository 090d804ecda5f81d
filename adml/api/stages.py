"""The stages, as functions. Each takes a cohort and the options that docs/api.md lists."""

import os
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from adml.api.model import load
from adml.api.options import CohortLike, Options, for_each_task
from adml.api.outcome import Run, Validation
from adml.data.csv_output import csv_text
from adml.engine import results
from adml.engine.experiment import Experiment
from adml.engine.results import Result
from adml.errors import UserError, option
from adml.evaluation.metrics import HIGHER_IS_BETTER
from adml.serving.served import ServedClassifier
from adml.stages import promote as promotion
from adml.stages.choice import Rules
from adml.stages.evaluate import report
from adml.stages.train import run_stage, train
from adml.tracking.store import Store

TRIALS = 12
Outcome = Any  # a `Run`; or, where `task` is a list or "each", a dict of them by name


def run(
    cohort: CohortLike = "csf", *, predictions: str | PathLike[str] | None = None, **options: Any
) -> Outcome:
    """Train, evaluate and promote: all that `adml run` does.

    Parameters
    ----------
    cohort
        A DataFrame, a table's file, a cohort file, a built-in name, or a `Cohort`.
    predictions
        A CSV file to write the out-of-fold predictions to. The `Run` has them in any case.
    **options
        Those of the command, such as `label`, `id`, `models`, `folds` and `set`; and `store`.

    Returns
    -------
    A `Run`. Where `task` is a list or "each", a dict of them by name.
    """

    def work(experiment: Experiment) -> Run:
        trained = train(experiment, experiment.models)
        page = _reported(experiment, trained, predictions)
        return Run(experiment, trained, promotion.promote(experiment), page)

    return for_each_task(cohort, Options.of(options), work)


def stage(name: str, cohort: CohortLike = "csf", **options: Any) -> Outcome:
    """One of the stages prepare, synthesize, pretrain, fuse, mffgcn and baselines, with what it builds on."""

    def work(experiment: Experiment) -> Run:
        return Run(experiment, () if name == "prepare" else run_stage(experiment, name))

    return for_each_task(cohort, Options.of(options), work)


def evaluate(
    cohort: CohortLike = "csf",
    *,
    model: str | None = None,
    predictions: str | PathLike[str] | None = None,
    **options: Any,
) -> Outcome:
    """Write the report on the stored models, or on those that the options name, trained as needed.

    With `model`, that registered model scores the cohort with nothing refitted, and the answer is a
    `Validation`. The other parameters are those of `run`.
    """
    given = Options.of(options)
    if model:
        if predictions:
            raise UserError(f"With {option('model')}, `adml predict` writes the predictions.")
        return _validate(cohort, model, given)

    def work(experiment: Experiment) -> Run:
        stored = [] if given.names_models else results.latest(experiment)
        stored = stored or train(experiment, experiment.models)
        return Run(experiment, stored, report=_reported(experiment, stored, predictions))

    return for_each_task(cohort, given, work)


def tune(
    cohort: CohortLike = "csf",
    *,
    trials: int | None = None,
    minutes: float | None = None,
    generator: bool = False,
    storage: str | None = None,
    **options: Any,
) -> Outcome:
    """Search the settings of graph_fusion or the named models in every fold, and train each as LABEL_tuned.

    Parameters
    ----------
    trials
        In each study, counting stored ones.
    minutes
        For all of a model's studies together.
    generator
        Search only the generator's settings, on the distance to held-out subjects.
    storage
        The URL of Optuna's database. By default OPTUNA_STORAGE, or optuna.db beside the store.

    The other parameters are those of `run`.
    """
    from adml.stages.tune import search

    given = Options.of(options)
    if not given.models and not given.pipeline:
        given = given.model_copy(update={"models": ["graph_fusion"]})
    if not (trials is None or (isinstance(trials, int) and trials > 0)) or not (
        minutes is None or minutes > 0
    ):
        raise UserError(f"{option('trials')} must be a whole number, and it and {option('minutes')} above 0.")
    budget = search.Budget(trials or (None if minutes else TRIALS), minutes)

    def work(experiment: Experiment) -> Run:
        opened = search.open_storage(experiment.store, storage or os.environ.get("OPTUNA_STORAGE"))
        tuned, studies = search.tune(experiment, budget, opened, generator=generator)
        return Run(experiment, tuned, studies=studies)

    return for_each_task(cohort, given, work)


def promote(
    cohort: CohortLike = "csf",
    *,
    metric: str = "auc",
    among: Literal["fusion", "all"] = "fusion",
    no_rows: bool = False,
    force: bool = False,
    dry_run: bool = False,
    rollback: bool = False,
    **options: Any,
) -> Outcome:
    """Make the best stored model the champion. If nothing is stored for these data, the models are trained.

    Parameters
    ----------
    metric
        By which the candidates are ranked.
    among
        "all" admits baselines and ablations.
    no_rows
        Admit only models that hold no subject rows.
    force
        Replace a champion that was scored on other data or folds.
    dry_run, rollback
        Say what would happen; go back to the previous champion.

    The other parameters are those of `run`.
    """
    given, rules = Options.of(options), Rules(metric, among, no_rows)
    for name, value, choices in [
        ("metric", metric, [*HIGHER_IS_BETTER]),
        ("among", among, ["fusion", "all"]),
    ]:
        if value not in choices:
            raise UserError(f"{option(name)} cannot be {value!r}. Choose from {', '.join(choices)}.")

    def work(experiment: Experiment) -> Run:
        if rollback:
            return Run(experiment, verdict=promotion.rollback(experiment))
        if not results.stored(experiment):
            if not given.names_splits:
                promotion.require_these_folds(experiment)
            if not dry_run:
                train(experiment, experiment.models)
        return Run(experiment, verdict=promotion.promote(experiment, rules, force=force))

    return for_each_task(cohort, given, work, dry_run=dry_run)


def _reported(experiment: Experiment, scored: list[Result], predictions: str | PathLike[str] | None) -> Path:
    if predictions:
        path = Path(predictions)
        path = path.with_stem(path.stem + f"-{experiment.cohort.name}" * experiment.plan.has_several_tasks)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(csv_text(results.predictions(experiment, scored)), "utf-8", newline="")
    return report.evaluate(experiment, scored)


def _validate(cohort: CohortLike, model: str, options: Options) -> Validation:
    from adml.stages.evaluate.outside import evaluate_outside

    plan, served = options.plan(), load(model, store=options.store).served
    if not isinstance(served, ServedClassifier):
        raise UserError(f"{model} is a {served.kind}. Name a classifier.")
    outside, *others = plan.cohorts(options.load(cohort, served.recipe))
    if others:
        raise UserError(f"A registered model has one task. Name it, such as {option('task', 'AD-CN')}.")
    with Store(options.store).in_use() as store:
        findings = evaluate_outside(store, outside, served, model, plan.report.prevalence)
    return Validation(outside, served, findings)
