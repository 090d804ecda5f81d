"""The network that fuses the frozen embeddings, fitted on real subjects."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NotRequired

import numpy as np
import torch
from torch import Tensor, nn

from adml.methods.graph_fusion.encoders import Encoders, EncodersState, embed
from adml.methods.graph_fusion.readout import CurveSum
from adml.models.settings import Count, NonNegative, Positive, Rate, configurable
from adml.models.steps import Split
from adml.models.training import NetworkState, Training, fit_network, restored, share_of_fits, weights
from adml.nn.layers import mlp, zeroed


@configurable
class Head(Training):
    widths: tuple[Count, ...] = (64,)
    dropout: Rate = 0.2
    epochs: Count = 60
    lr: Positive = 3e-4
    weight_decay: NonNegative = 0.01
    # Departs from the paper: the head starts from what pretraining found, and learns a correction to it.
    warm_start: bool = True
    fine_tune: bool = False  # train the encoders along with the head, which the paper leaves to future work

    def in_words(self) -> str:
        start = ", starting from a linear readout of the pretraining labels," * self.warm_start
        return (
            f"A network on the {'fine-tuned' if self.fine_tune else 'frozen'} embeddings{start} was trained "
            f"on the real subjects by {self.schedule_in_words()}."
        )

    def surprise(self, metrics: Mapping[str, float]) -> str:
        if (kept := metrics.get("network_kept", 1)) == 1:
            return ""
        return (
            f"In {share_of_fits(1 - kept)}, training the head on real subjects did not help, so it kept the "
            "linear readout from pretraining."
        )


class HeadInputs(Encoders):
    """The embeddings, and after them the sum of the readout's curves, if it has any."""

    def __init__(self, state: EncodersState) -> None:
        super().__init__(state)
        if "readout" in state and "curves" in state["readout"]:
            self.networks.append(CurveSum(state["readout"]["curves"]))


class HeadNetwork(nn.Module):
    """A fixed linear readout of the embeddings, plus a network on them after standardising."""

    centre: Tensor
    gain: Tensor

    def __init__(self, d_in: int, n_classes: int, settings: Head) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(d_in))
        self.register_buffer("gain", torch.ones(()))
        self.readout = zeroed(nn.Linear(d_in, n_classes)).requires_grad_(False)
        self.classify = mlp(d_in, settings.widths, n_classes, settings.dropout)

    def forward(self, z: Tensor) -> Tensor:
        return self.readout(z) + self.classify((z - self.centre) * self.gain)


class HeadState(NetworkState):
    classes: int
    metrics: NotRequired[dict[str, float]]
    encoders: NotRequired[dict[str, np.ndarray]]  # their weights, with `fine_tune`


def fit_head(split: Split, settings: Head, pretrained: EncodersState) -> HeadState:
    encoders = HeadInputs(pretrained).to(split.device)
    train, validation = (
        replace(rows, X=embed(encoders, rows.X, split.device)) for rows in (split.train, split.validation)
    )
    head = HeadNetwork(train.X.shape[1], split.n_classes, settings)
    head.centre = torch.from_numpy(train.X.mean(0))
    head.gain = torch.tensor(1 / (float(train.X.std(0).mean()) + 1e-6))
    if settings.warm_start and pretrained["settings"]["rows"] != "none":
        readout = pretrained["readout"]
        restored(head.readout, {"weight": readout["weight"], "bias": readout["bias"]})
        zeroed(head.classify[-1])
    if not settings.fine_tune:
        state = fit_network(replace(split, train=train, validation=validation), head, settings)
        kept = float(any(parameter.any() for parameter in head.classify[-1].parameters()))
        return {**state, "classes": split.n_classes, "metrics": {"network_kept": kept}}
    curves = fit_network(split, nn.Sequential(encoders.requires_grad_(), head), settings)["curves"]
    return {
        "weights": weights(head),
        "curves": curves,
        "encoders": weights(encoders),
        "classes": split.n_classes,
    }
