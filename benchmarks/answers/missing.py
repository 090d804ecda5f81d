"""Subjects who lack a modality, on real tables: python -m benchmarks.answers.missing [TABLE ...].

It always takes csf and oasis1. The further tables are of the accuracy suite, by default all ten.
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from adml.evaluation.metrics import scores
from benchmarks.accuracy.tables import SUITE
from benchmarks.answers.tables import METHODS, Table, built_in, complete_rows, fitted, from_suite

COMPLETE = 0.3  # of the training subjects, where the others lack a modality


def scored(models: dict, table: Table, test: np.ndarray, **about) -> list[dict]:
    rows, y = [], table.y[test]
    for method, model in models.items():
        estimate = model.predictor.estimate(model.preprocessor_.encode(table.X[test]))
        plausible = model.plausible(estimate)
        measures = scores(y, estimate.p, estimate.p.argmax(1)) | {"one class": np.mean(plausible.sum(1) == 1)}
        measures |= {f"coverage {k}": plausible[y == k, k].mean() for k in np.unique(y)}
        rows.append({"table": table.name, "method": method, **about, **measures})
    return rows


def one_fold(table: Table, fold: int, methods=METHODS) -> list[dict]:
    test, rows = table.fold == fold, []
    complete = complete_rows(table, ~test, COMPLETE, seed=fold)
    whole, dropped = fitted(table, ~test, methods), fitted(table, complete, methods)
    rows += scored(whole, table, test, case="all", modality="")
    for modality in table.layout.modalities:
        cases = {
            "withheld": (whole, table.without(modality)),
            "trained without": (fitted(table, ~test, methods, drop=[modality.name]), table.without(modality)),
            "dropped": (dropped, table),
            "used": (fitted(table.without(modality, ~test & ~complete), ~test, methods), table),
        }
        for case, (models, tested) in cases.items():
            rows += scored(models, tested, test, case=case, modality=modality.name)
    return rows


def show(results: pd.DataFrame) -> None:
    means = results.groupby(["case", "table", "modality", "method"]).mean()
    for ours, theirs, metric in [
        ("withheld", "trained without", "auc"),
        ("withheld", "trained without", "log_loss"),
        ("used", "dropped", "auc"),
    ]:
        gaps = (means.loc[ours, metric] - means.loc[theirs, metric]).unstack("method")
        print(
            f"\n{metric}: {ours} less "
            f"{theirs}\n{pd.concat([gaps, gaps.agg(['mean', 'min', 'max'])]).round(3)}"
        )
    for case in ("all", "withheld"):
        coverage = means.loc[case].filter(like="coverage").stack().dropna().groupby("method")
        table = coverage.agg(["mean", "min", "max"]).join(
            means.loc[case, "one class"].groupby("method").mean()
        )
        print(f"\nCoverage of each table's classes, {case}\n{table.round(3)}")


def main() -> None:
    tables = [built_in("csf"), built_in("oasis1"), *map(from_suite, sys.argv[1:] or SUITE)]
    folds = Parallel(-1)(delayed(one_fold)(table, fold) for table in tables for fold in range(5))
    pd.set_option("display.width", 200, "display.max_columns", 20)
    show(pd.DataFrame([row for rows in folds for row in rows]))


if __name__ == "__main__":
    main()
