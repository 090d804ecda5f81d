"""What going without rows costs: python -m benchmarks.landmarks [TABLE ...]

The tables are of the accuracy suite, by default all ten.
"""

import sys

import numpy as np

from adml.evaluation.metrics import auc
from benchmarks.accuracy.tables import SUITE
from benchmarks.answers.tables import fitted, from_suite

METHODS = ("stacked_fusion", "mffgcn", "weighted_svm")


def main() -> None:
    areas: dict[tuple[str, str], list[float]] = {}
    for table in (from_suite(name, halved=False) for name in sys.argv[1:] or SUITE):
        for test in (table.fold == k for k in np.unique(table.fold)):
            cache: dict = {}
            for landmarks in ("synthetic", "real"):
                for method, model in fitted(table, ~test, METHODS, cache, landmarks=landmarks).items():
                    p = model.probabilities(model.preprocessor_.encode(table.X[test]))
                    areas.setdefault((method, landmarks), []).append(auc(table.y[test], p))
    print("| mean AUC | synthetic landmarks | real |\n|---|---|---|")
    for method in METHODS:
        print(
            f"| {method} | {np.mean(areas[method, 'synthetic']):.4f} | {np.mean(areas[method, 'real']):.4f} |"
        )


if __name__ == "__main__":
    main()
