"""The `tune` command."""

from dataclasses import replace

import click

from adml.cli.options import Request, stage
from adml.cli.output import Outcome, show

TRIALS = 12


@stage
@click.option("--trials", type=click.IntRange(min=1), help=f"Trials in each study.  [default: {TRIALS}]")
@click.option(
    "--minutes", type=click.FloatRange(0, 1e6, min_open=True), help="Time for each model's studies together."
)
@click.option("--generator", is_flag=True, help="Tune the generator alone, on held-out distance.")
@click.option(
    "--storage",
    metavar="URL",
    envvar="OPTUNA_STORAGE",
    help="sqlite:///FILE or postgresql://…  [default: optuna.db beside the MLflow store]",
)
def tune(
    request: Request, trials: int | None, minutes: float | None, generator: bool, storage: str | None
) -> None:
    """Search settings with Optuna, in every fold.

    Tunes graph_fusion, or the models of --models or --pipeline, and trains each as LABEL_tuned.
    """
    from adml.stages.tune import search as tuning

    if not request.models and not request.pipeline:
        request = replace(request, models=["graph_fusion"])
    budget = tuning.Budget(trials or (None if minutes else TRIALS), minutes)
    outcomes = []
    for experiment in request.experiments():
        results, choices = tuning.tune(experiment, budget, tuning.open_storage(storage), generator=generator)
        studies = {label: [choice.summary() for choice in found] for label, found in choices.items()}
        outcomes.append(Outcome(experiment, results, {"studies": studies}))
    show(outcomes, request.as_json)
