"""The commands that are also MLproject's entry points."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from adml.cli.options import Request, stage
from adml.cli.output import Outcome, show, show_outside
from adml.cli.tune import tune

if TYPE_CHECKING:
    from adml.engine.experiment import Experiment
    from adml.engine.results import Result

METRICS = ["auc", "accuracy", "balanced_accuracy", "sensitivity", "specificity", "log_loss", "brier"]
_predictions = click.option(
    "--predictions",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also write the out-of-fold predictions, by id, to this CSV file.",
)


def _evaluate(experiment: "Experiment", results: list["Result"], predictions: Path | None) -> dict[str, Any]:
    from adml.stages.evaluate.report import evaluate, write_predictions

    if predictions:
        by_task = experiment.plan.task == "each" or isinstance(experiment.plan.task, list)
        name = f"{predictions.stem}-{experiment.cohort.name}" if by_task else predictions.stem
        write_predictions(experiment, results, predictions.with_stem(name))
    return {"report": str(evaluate(experiment, results))}


@stage
@_predictions
def run(request: Request, predictions: Path | None) -> None:
    """All stages: train, evaluate and promote.

    COHORT is a built-in name (csf, oasis1, oasis1-3class, darwin, simulated-nacc, simulated-adni), a cohort
    file, or one table with --label.
    """
    outcomes = []
    for experiment in request.experiments():
        from adml.stages.promote import promote
        from adml.stages.train import train

        results = train(experiment, experiment.models)
        report = _evaluate(experiment, results, predictions)
        outcomes.append(Outcome(experiment, results, promote(experiment).summary() | report))
    show(outcomes, request.as_json)


@stage
def prepare(request: Request) -> None:
    """Read, check and split a cohort."""
    show([Outcome(experiment) for experiment in request.experiments()], request.as_json)


def _train(request: Request, name: str, kind: str = "classifier") -> None:
    from adml.stages.train import run_stage

    show([Outcome(each, run_stage(each, name, kind)) for each in request.experiments()], request.as_json)


@stage
def synthesize(request: Request) -> None:
    """Fit the diffusion model in each fold."""
    _train(request, "synthesize", "generator")


@stage
def pretrain(request: Request) -> None:
    """Pretrain the Graph Transformers on synthetic subjects."""
    _train(request, "pretrain", "encoder")


@stage
def fuse(request: Request) -> None:
    """Train graph_fusion's head on the frozen encoders."""
    _train(request, "fuse")


@stage
def mffgcn(request: Request) -> None:
    """Train MFF-GCN."""
    _train(request, "mffgcn")


@stage
def baselines(request: Request) -> None:
    """Train the pipeline's baselines."""
    _train(request, "baselines")


@stage
@_predictions
@click.option("--model", metavar="URI", help="Score this registered model on COHORT, with nothing refitted.")
def evaluate(request: Request, predictions: Path | None, model: str | None) -> None:
    """Write the report on the stored models.

    With --pipeline or --models, or when nothing is stored, it is on the pipeline's, trained as needed.
    """
    from adml.engine import results as stored
    from adml.stages.train import train

    if model:
        from adml.stages.evaluate.outside import classifier, evaluate_outside

        if predictions:
            raise click.UsageError("With --model, `adml predict` writes the predictions.")
        plan, served = request.plan(), classifier(model)
        cohort, *others = plan.cohorts(request.load(served.recipe))
        if others:
            raise click.UsageError("A registered model has one task. Name it, such as --task AD-CN.")
        show_outside(evaluate_outside(cohort, served, model, plan.report.prevalence), request.as_json)
        return
    outcomes = []
    for experiment in request.experiments():
        results = [] if request.names_models else stored.latest(experiment)
        results = results or train(experiment, experiment.models)
        outcomes.append(Outcome(experiment, results, _evaluate(experiment, results, predictions)))
    show(outcomes, request.as_json)


@stage
@click.option("--metric", type=click.Choice(METRICS), default="auc", show_default=True)
@click.option("--among", type=click.Choice(["fusion", "all"]), default="fusion", show_default=True)
@click.option("--no-rows", is_flag=True, help="Only models that hold no subject rows.")
@click.option("--force", is_flag=True, help="Replace a champion that was scored on other data or folds.")
@click.option("--dry-run", is_flag=True, help="Say what would happen.")
@click.option("--rollback", is_flag=True, help="Go back to the previous champion.")
def promote(request: Request, rollback: bool, force: bool, dry_run: bool, **rules: Any) -> None:
    """Make the best stored model the champion.

    When nothing is stored for these data, the pipeline's models are trained first.
    """
    from adml.engine import results
    from adml.stages import promote as promotion
    from adml.stages.choice import Rules
    from adml.stages.train import train

    outcomes = []
    for experiment in request.experiments(dry_run):
        if not rollback and not results.stored(experiment):
            if not request.names_splits:
                promotion.require_these_folds(experiment)
            if not dry_run:
                train(experiment, experiment.models)
        if rollback:
            verdict = promotion.rollback(experiment)
        else:
            verdict = promotion.promote(experiment, Rules(**rules), force=force)
        outcomes.append(Outcome(experiment, extra=verdict.summary()))
    show(outcomes, request.as_json)


COMMANDS = [run, prepare, synthesize, pretrain, fuse, mffgcn, baselines, evaluate, tune, promote]
