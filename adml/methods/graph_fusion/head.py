"""The network that fuses the frozen embeddings, fitted on real subjects."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from adml.methods.graph_fusion.encoders import Encoders, embed
from adml.models.settings import Count, NonNegative, Positive, Rate
from adml.models.state import State
from adml.models.steps import Split
from adml.models.training import Training, fit_network, restored, weights
from adml.nn.layers import mlp


@dataclass(kw_only=True, repr=False, eq=False)
class Head(Training):
    widths: tuple[Count, ...] = (64,)
    dropout: Rate = 0.2
    lr: Positive = 3e-4
    weight_decay: NonNegative = 0.01
    # Departs from the paper: the head starts from what pretraining found, and learns a correction to it.
    warm_start: bool = True
    fine_tune: bool = False  # train the encoders along with the head, which the paper leaves to future work


class HeadNetwork(nn.Module):
    """A fixed linear readout of the embeddings, plus a network on them after standardising."""

    centre: Tensor
    gain: Tensor

    def __init__(self, d_in: int, n_classes: int, settings: Head) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(d_in))
        self.register_buffer("gain", torch.ones(()))
        self.readout = _zeroed(nn.Linear(d_in, n_classes)).requires_grad_(False)
        self.classify = mlp(d_in, settings.widths, n_classes, settings.dropout)

    def forward(self, z: Tensor) -> Tensor:
        return self.readout(z) + self.classify((z - self.centre) * self.gain)


def _zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def fit_head(split: Split, settings: Head, pretrained: State) -> State:
    encoders = Encoders(pretrained).to(split.device)
    train, validation = (
        replace(rows, X=embed(encoders, rows.X, split.device)) for rows in (split.train, split.validation)
    )
    head = HeadNetwork(train.X.shape[1], split.n_classes, settings)
    head.centre = torch.from_numpy(train.X.mean(0))
    head.gain = torch.tensor(1 / (float(train.X.std(0).mean()) + 1e-6))
    if settings.warm_start and "readout" in pretrained:
        restored(head.readout, pretrained["readout"])
        _zeroed(head.classify[-1])
    if settings.fine_tune:
        state = fit_network(split, nn.Sequential(encoders.requires_grad_(), head), settings)
        state |= {"weights": weights(head), "encoders": weights(encoders)}
    else:
        state = fit_network(replace(split, train=train, validation=validation), head, settings)
    return state | {"classes": split.n_classes}
