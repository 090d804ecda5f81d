"""What the torch methods share: training settings, fitting a network and scoring with it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from adml.models.runtime import Scorer
from adml.models.settings import Count, NonNegative, Positive, Settings
from adml.models.state import State
from adml.models.steps import Split
from adml.nn.training import train


@dataclass(kw_only=True, repr=False, eq=False)
class Training(Settings):
    epochs: Count = 200
    batch_size: Count | None = 64  # None: all rows at once
    lr: Positive = 1e-3
    weight_decay: NonNegative = 0.0
    patience: Count | None = 10  # epochs without a better validation loss; None: never stop early
    anneal: bool = False  # warm the learning rate up, then lower it to zero


def fit_network(split: Split, network: nn.Module, settings: Training) -> State:
    """Train a network that maps each row of the model matrix to logits, with early stopping."""
    network.to(split.device)
    X, y, X_val, y_val = map(
        split.tensor, (split.train.X, split.train.y, split.validation.X, split.validation.y)
    )
    curves = train(
        network,
        lambda batch: cross_entropy(network(X[batch]), y[batch]),
        len(X),
        settings,
        lambda: cross_entropy(torch.cat([network(part) for part in X_val.split(512)]), y_val),
    )
    return {"weights": weights(network), "curves": curves}


def on_arrays(function: Callable[[Tensor], Tensor]) -> Scorer:
    def score(X: np.ndarray) -> np.ndarray:
        return function(torch.from_numpy(X)).numpy()

    return score


def weights(module: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def restored(module: Any, stored: Mapping[str, np.ndarray]) -> Any:
    """`module` with the stored weights, frozen and ready to predict."""
    module.load_state_dict({name: torch.from_numpy(array) for name, array in stored.items()})
    return module.eval().requires_grad_(False)
