"""A model's predictions for one set of folds, and their scores."""

from dataclasses import dataclass

import numpy as np

from adml.evaluation.metrics import scores


@dataclass(frozen=True)
class Result:
    p: np.ndarray  # (rows, classes): each row's probabilities from the fold that tests it
    seconds: float  # CPU time of fitting and predicting, over all folds

    def scored(self, y: np.ndarray, fold: np.ndarray) -> dict[str, float]:
        """The folds' mean "auc" and "log_loss", and the "seconds"."""
        tests = [fold == index for index in np.unique(fold)]
        by_fold = [scores(y[test], self.p[test], self.p[test].argmax(1)) for test in tests]
        means = {name: float(np.mean([each[name] for each in by_fold])) for name in ("auc", "log_loss")}
        return means | {"seconds": self.seconds}
