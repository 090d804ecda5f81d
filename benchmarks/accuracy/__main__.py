"""adml beside its peers on the same folds: python -m benchmarks.accuracy [COHORT ...] [--seed N]."""

import argparse
import os
from pathlib import Path

import numpy as np
from scipy import stats

from adml.data.load import load_cohort
from adml.engine.experiment import Experiment
from adml.engine.plan import read_plan
from adml.engine.workers import Workers
from adml.evaluation.calibration import slope
from adml.evaluation.metrics import scores
from adml.stages.train import train
from benchmarks.accuracy.peers import all_peers


def measure(experiment: Experiment) -> dict[str, dict]:
    """For each model: "auc" and "log_loss" per fold, and the pooled calibration "slope"."""
    y, folds = experiment.y, experiment.folds
    predictions = all_peers(experiment.cohort, y, folds, "-".join(experiment.scope.values()))
    predictions |= {r.label: [fold["p"] for fold in r.folds] for r in train(experiment, experiment.models)}
    tested, found = np.concatenate([fold.test for fold in folds]), {}
    for name, by_fold in predictions.items():
        scored = [scores(y[fold.test], np.array(p), np.argmax(p, 1)) for fold, p in zip(folds, by_fold)]
        found[name] = {metric: np.array([s[metric] for s in scored]) for metric in ("auc", "log_loss")}
        found[name]["slope"] = slope(y[tested] == 1, np.concatenate(by_fold)[:, 1], tested).value
    return found


def half_width(by_cohort: list[np.ndarray], n_folds: int) -> float:
    """Of a 95% interval for the mean over cohorts, with Nadeau and Bengio's variance within each."""
    n = len(by_cohort[0])
    variance = sum(values.var(ddof=1) * (1 / n + 1 / (n_folds - 1)) for values in by_cohort)
    return stats.t.ppf(0.975, len(by_cohort) * (n - 1)) * np.sqrt(variance) / len(by_cohort)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="*", default=["oasis1", "csf", "darwin"])
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    plan = read_plan(Path(__file__).with_name("models.yaml"), changes={"seed": given.seed})
    cohorts = [load_cohort(name) for name in given.cohorts]
    (folder := Path("build/accuracy")).mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    with Workers() as workers:
        found = [measure(Experiment(cohort, plan, workers)) for cohort in cohorts]
    header = ["model", *given.cohorts, "mean AUC", "against AutoGluon", "log loss", "calibration slope"]
    print(f"| {' | '.join(header)} |")
    print("|---" * (len(cohorts) + 5) + "|")
    for name in found[0]:
        aucs = [each[name]["auc"] for each in found]
        gaps = [each[name]["auc"] - each["AutoGluon"]["auc"] for each in found]
        cells = [f"{values.mean():.3f}" for values in aucs]
        cells += [f"{np.mean(aucs):.3f} ± {half_width(aucs, plan.splits.folds):.3f}"]
        cells += [f"{np.mean(gaps):+.4f} ± {half_width(gaps, plan.splits.folds):.3f}" * (name != "AutoGluon")]
        cells += [f"{np.mean([each[name]['log_loss'] for each in found]):.3f}"]
        cells += [" / ".join(f"{each[name]['slope']:.2f}" for each in found)]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
