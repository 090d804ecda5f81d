"""Are tuned scores honest, and what does reuse save? Prints Markdown.

python -m benchmarks.tuning           shuffled labels, and a head-only study with and without reuse
python -m benchmarks.tuning --full    what 24 trials gain for graph_fusion on five public tables
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import click
import numpy as np

import adml
from adml.data.cohort import Cohort
from adml.data.load import load_cohort
from adml.engine.experiment import Experiment
from adml.engine.plan import read_plan
from adml.engine.step_cache import StepCache
from adml.engine.workers import Workers
from adml.stages.train import train
from adml.stages.tune.search import Budget, open_storage, search, tune
from adml.tracking.store import Store
from adml.tuning.objective import CalibratedLoss
from adml.tuning.space import space_for
from benchmarks.accuracy.tables import SUITE, load


@contextmanager
def fresh(cohort: Cohort, method: str, changes: dict[str, Any], workers: Workers) -> Iterator[Experiment]:
    """An experiment with an empty store."""
    with (
        TemporaryDirectory() as folder,
        patch.dict(os.environ, MLFLOW_TRACKING_URI=f"sqlite:///{folder}/mlflow.db"),
    ):
        yield Experiment(cohort, read_plan(None, [method], changes), workers, "cpu")


def table(title: str, header: list[str], rows: list[list[Any]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(
            "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row) + " |"
        )


def shuffled_labels(csf: Cohort, n_seeds: int, n_trials: int, workers: Workers) -> None:
    """With one validation share, as in the papers, where choosing flatters most."""
    scores = []
    for seed in range(n_seeds):
        cohort = replace(csf, y=np.random.default_rng(seed).permutation(csf.y)).canonical()
        with fresh(cohort, "boosting", {"seed": seed, "bagging.splits": 1}, workers) as experiment:
            (result,), choices = tune(experiment, Budget(n_trials), open_storage(Store()))
        best = [
            min(choice.trials, key=lambda trial: trial.loss or np.inf)
            for choice in choices[result.label][:-1]
        ]
        scores.append([np.mean([trial.scores[-1].concordance for trial in best]), result.metrics["auc"]])
    mean, error = np.mean(scores, 0), np.std(scores, 0, ddof=1) / np.sqrt(n_seeds)
    table(
        f"boosting on csf with shuffled labels, {n_trials} trials a study (chance is 0.5)",
        ["shuffle", "best trial, on its validation rows", "tuned model, as reported"],
        [
            *([seed, *row] for seed, row in enumerate(scores)),
            ["mean ± SE", *map("{:.3f} ± {:.3f}".format, mean, error)],
        ],
    )


def reuse(csf: Cohort, n_trials: int) -> None:
    """One study in one process, from an empty store: both times include the first trial's upstream steps."""
    seconds, trials = [], []
    for handing in (nullcontext(), patch.object(StepCache, "known", return_value={})):
        with fresh(csf, "graph_fusion", {"bagging.splits": 2}, Workers(1)) as experiment, handing:
            space, storage = space_for(experiment.models[0].estimator).only("head"), open_storage(Store())
            start = time.perf_counter()
            (choice,) = search(experiment, "head", space, CalibratedLoss(), Budget(n_trials), storage, [0])
            seconds.append(time.perf_counter() - start)
            trials.append(choice.trials)
    table(
        f"{n_trials} trials of graph_fusion's head on csf, in one fold with two inner splits",
        ["with reuse", "without", "speed-up", "same trials"],
        [[*(f"{s:.1f} s" for s in seconds), f"{seconds[1] / seconds[0]:.1f}x", trials[0] == trials[1]]],
    )


def gains(n_trials: int, seed: int, workers: Workers) -> None:
    rows = []
    for name in SUITE[:5]:
        public = load(name)
        # Any names would do that show which class is the reference.
        cohort = adml.load_cohort(public.X.assign(dx=np.array(["CN", "AD", "MCI"])[public.y]), label="dx")
        with fresh(cohort, "graph_fusion", {"seed": seed}, workers) as experiment:
            start = time.perf_counter()
            (tuned,), choices = tune(experiment, Budget(n_trials), open_storage(Store()))
            seconds = time.perf_counter() - start
            (untuned,) = train(experiment, experiment.models)
        changed = sum(choice.chosen.number > 0 for choice in choices[tuned.label][:-1])
        differences = (tuned.metrics[metric] - untuned.metrics[metric] for metric in ("auc", "log_loss"))
        rows.append([name, changed, *map("{:+.4f}".format, differences), f"{seconds:.0f}"])
    table(
        f"Nested studies of graph_fusion, {n_trials} trials, {workers.jobs} jobs: tuned less untuned",
        ["table", "folds with new settings", "AUC", "log loss", "seconds"],
        rows,
    )


@click.command(help=__doc__)
@click.option("--full", is_flag=True)
@click.option("--seeds", type=click.IntRange(min=2), default=5, show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Of the folds, with --full.")
@click.option("--trials", type=click.IntRange(min=1), default=16, show_default=True)
@click.option("--jobs", type=click.IntRange(min=1))
def main(full: bool, seeds: int, seed: int, trials: int, jobs: int | None) -> None:
    csf = load_cohort("csf")
    with Workers(jobs) as workers:
        if full:
            gains(24, seed, workers)
        else:
            shuffled_labels(csf, seeds, trials, workers)
            reuse(csf, trials)


if __name__ == "__main__":
    main()
