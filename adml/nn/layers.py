"""Small building blocks that several networks share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

STEPS, STEP_GAP = 5, 0.6  # of `smooth_steps`; in standard deviations


class Dropout(nn.Module):
    """Dropout with its mask cut from random bytes, since Bernoulli draws are slow on a CPU.

    torch's own makes an encoder's training step a quarter slower. The rate is rounded to a multiple of 1/256.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.cut = min(round(rate * 256), 255)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.cut:
            return x
        if x.is_cuda:
            return nn.functional.dropout(x, self.cut / 256)
        words = torch.empty((x.numel() + 7) // 8, dtype=torch.int64).random_(-(2**63), None)
        keep = words.view(torch.uint8)[: x.numel()].view(x.shape).ge_(self.cut)
        return x * keep.to(x.dtype).mul_(256 / (256 - self.cut))


def mlp(d_in: int, d_hidden: Sequence[int], d_out: int, dropout: float) -> nn.Sequential:
    sizes = [d_in, *d_hidden]
    hidden = [m for a, b in pairwise(sizes) for m in (nn.Linear(a, b), nn.ReLU(), Dropout(dropout))]
    return nn.Sequential(*hidden, nn.Linear(sizes[-1], d_out))


class NodeFeatures(nn.Module):
    """Arrange a model matrix as node features: (rows, features) -> (rows, nodes, slots)."""

    index: Tensor

    def __init__(self, index: Tensor) -> None:
        """index: (nodes, slots) positions in the matrix; -1 for an empty slot, which reads as zero."""
        super().__init__()
        self.register_buffer("index", index, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.pad(x, (0, 1))[:, self.index]


class NodeEmbedding(nn.Module):
    """A shared plus a per-node linear map: (rows, nodes, slots) -> (rows, nodes, d).

    Departs from the papers, where nodes have no identity: there, swapping two items of one domain
    cannot change the output.
    """

    def __init__(self, n_nodes: int, n_slots: int, d: int) -> None:
        super().__init__()
        self.shared = nn.Parameter(torch.randn(n_slots, d) * 0.3 / n_slots**0.5)
        self.own = nn.Parameter(torch.randn(n_nodes, n_slots, d) * 0.3 / n_slots**0.5)
        self.bias = nn.Parameter(torch.randn(n_nodes, d) * 0.3)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.shared + self.own
        if x.shape[-1] == 1:
            return torch.addcmul(self.bias, x, weight[:, 0])
        return torch.baddbmm(self.bias[:, None], x.transpose(0, 1), weight).transpose(0, 1).contiguous()


def smooth_steps(x: Tensor, steepness: float) -> Tensor:
    """Terms that add up to a curve of each feature: (rows, features) -> (rows, steps * features)."""
    rises = (torch.arange(STEPS, device=x.device) - (STEPS - 1) / 2) * STEP_GAP
    return (steepness * x[:, None] - steepness * rises[:, None]).tanh_().flatten(1)


def zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
