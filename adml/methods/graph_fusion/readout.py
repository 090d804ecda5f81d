"""The map from embeddings to the pretraining labels' logits, from which the head starts.

Departs from the paper: it may add a curve for each column. One ridge regression finds those curves, which
take the encoders thousands of steps to learn. The encoders are then left with how columns act together.
"""

from typing import NotRequired, TypedDict

import numpy as np
import torch
from sklearn.linear_model import Ridge
from torch import Tensor, nn

from adml.methods.baselines.additive import terms
from adml.nn.layers import STEPS, smooth_steps

MOST_BENT = 160  # features, those with the steepest slopes. The other curves are straight
STEEPNESS = 3.0  # of the steps that bend a curve
BEND = 0.6  # how large a step's weight may be, beside a slope's
PENALTY = 0.1  # for each feature


class ColumnCurves(TypedDict):
    slopes: np.ndarray  # (features, classes)
    bent: np.ndarray  # positions among the features
    bends: np.ndarray  # (steps * bent, classes): the weights of their `smooth_steps`


class Readout(TypedDict):
    weight: np.ndarray  # (classes, embeddings), and then (classes, classes) for the sum of any curves
    bias: np.ndarray
    curves: NotRequired[ColumnCurves]


def fit_readout(embedded: np.ndarray, targets: np.ndarray, X: np.ndarray | None) -> Readout:
    """`targets` are probabilities. With the model matrix `X`, its features get curves."""
    logits = np.log(targets.clip(1e-3 if X is None else 1e-6))
    logits -= logits.mean(1, keepdims=True)
    spread = np.full(embedded.shape[1], np.sqrt(embedded.var(0).mean() + 1e-6))
    if X is None:
        weight, bias = _ridge(embedded, logits, 1 / spread)
        return {"weight": weight.T.copy(), "bias": bias}
    # A first, straight fit shows which features matter. The second shrinks those less, and bends them.
    even = np.full(X.shape[1], (PENALTY * X.shape[1]) ** -0.5)
    strength = np.linalg.norm(_ridge(X, logits, even)[0], axis=1) + 1e-12
    strength /= np.sqrt(np.mean(strength**2))
    bent = np.argsort(-strength, kind="stable")[:MOST_BENT]
    of_steps = np.tile(BEND * (even * strength.clip(1))[bent], STEPS)
    inputs = np.hstack([embedded, X, terms(X[:, bent], STEEPNESS)])
    weight, bias = _ridge(inputs, logits, np.r_[1 / spread, even * strength, of_steps])
    weight, slopes, bends = np.split(weight, np.cumsum([embedded.shape[1], X.shape[1]]))
    return {
        "weight": np.hstack([weight.T, np.eye(len(bias), dtype=np.float32)]),
        "bias": bias,
        "curves": {"slopes": slopes, "bent": bent, "bends": bends},
    }


def _ridge(inputs: np.ndarray, logits: np.ndarray, freedom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights (inputs, classes) and a bias. Each weight is penalised in units of its input's `freedom`."""
    ridge = Ridge(copy_X=False).fit(inputs * freedom.astype(np.float32), logits)
    return (ridge.coef_ * freedom).T.astype(np.float32, order="C"), ridge.intercept_.astype(np.float32)


class CurveSum(nn.Module):
    """The model matrix -> its curves, added up for each class."""

    slopes: Tensor
    bent: Tensor
    bends: Tensor

    def __init__(self, curves: ColumnCurves) -> None:
        super().__init__()
        for name, array in curves.items():
            self.register_buffer(name, torch.tensor(array), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.slopes + smooth_steps(x[:, self.bent], STEEPNESS) @ self.bends
