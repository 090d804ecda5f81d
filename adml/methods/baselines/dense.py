"""Baselines that are plain networks on the feature vector."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import nn

from adml.models.base import Classifier
from adml.models.runtime import Scorer
from adml.models.settings import Count, NonNegative, Rate, default
from adml.models.state import State
from adml.models.steps import Split, Step
from adml.models.training import Training, fit_network, on_arrays, restored
from adml.nn.dense import LateFusion, ResNet
from adml.nn.layers import mlp


@dataclass(kw_only=True, repr=False, eq=False)
class Dense(Training):
    width: Count = 128
    depth: Count = 2
    dropout: Rate = 0.3
    weight_decay: NonNegative = 0.01


def _network(kind: str, settings: Dense, shape: State) -> nn.Module:
    hidden = [settings.width] * settings.depth
    if kind == "late_fusion":
        return LateFusion(shape["modalities"], hidden, shape["classes"], settings.dropout)
    if kind == "resnet":
        return ResNet(shape["features"], settings.width, settings.depth, shape["classes"], settings.dropout)
    return mlp(shape["features"], hidden, shape["classes"], settings.dropout)


def fit_dense(kind: str, split: Split, settings: Dense) -> State:
    table = split.table
    modalities = [
        [f for column in m.columns for f in table.features(column)] for m in table.layout.modalities
    ]
    shape = {"features": split.train.X.shape[1], "modalities": modalities, "classes": split.n_classes}
    return fit_network(split, _network(kind, settings, shape), settings) | {"shape": shape}


@dataclass(kw_only=True, repr=False, eq=False)
class EarlyFusionClassifier(Classifier):
    """One network on all modalities' features together."""

    network: Dense = default(Dense())
    kind = "early_fusion"

    def steps(self) -> tuple[Step, ...]:
        return (Step(self.kind, partial(fit_dense, self.kind), self.network),)

    def scorer(self, rows: np.ndarray | None, *states: State) -> Scorer:
        return on_arrays(
            restored(_network(self.kind, self.network, states[0]["shape"]), states[0]["weights"])
        )


class LateFusionClassifier(EarlyFusionClassifier):
    """A network per modality, joined before the last layer."""

    kind = "late_fusion"


class ResNetClassifier(EarlyFusionClassifier):
    """A residual network on the feature vector, standing in for the second paper's image network."""

    kind = "resnet"
