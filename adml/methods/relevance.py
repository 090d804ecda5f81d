"""Feature weights from the training labels, for methods that measure distances between subjects."""

import numpy as np


def relevance(X: np.ndarray, y: np.ndarray, power: float) -> np.ndarray:
    """Each feature's correlation ratio with the class, to this power, scaled to a mean square of one."""
    centred = X - X.mean(0)
    between = sum(np.mean(y == k) * centred[y == k].mean(0) ** 2 for k in np.unique(y))
    # Adding the chance level keeps features that matter only jointly from vanishing.
    ratio = between / (X.var(0) + 1e-6) + 1 / len(y)
    factor = (ratio / ratio.max()) ** (power / 2)
    return (factor / np.sqrt(np.mean(factor**2))).astype(np.float32)
