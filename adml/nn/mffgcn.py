"""The MFF-GCN network: a two-layer GCN per view of the subjects, fused by attention."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from adml.nn.layers import Dropout
from adml.nn.propagation import Edges


class View(NamedTuple):
    """What one branch sees."""

    x: Tensor  # (subjects, d)
    edges: Edges  # from training subjects to these, without self-loops


# What the training subjects tell their listeners in one branch: their place under the learned
# metric, and their message in each layer.
Sent = dict[str | int, Tensor]


class Branch(nn.Module):
    """Two layers of D^-1/2 (A + I) D^-1/2 X W, where D counts what a subject hears."""

    def __init__(
        self, d_in: int, d: int, *, reach: float | None, root: bool, dropout: Sequence[float]
    ) -> None:
        """With `reach`, A_ij = exp(-|(x_i - x_j) W|^2 / 2 reach^2) on the edges; without, A_ij = 1."""
        super().__init__()
        self.reach = reach
        if reach is not None:
            self.metric = nn.Parameter(torch.eye(d_in))
        self.dropouts = nn.ModuleList(map(Dropout, dropout))
        self.layers = nn.ModuleList(nn.Linear(size, d, bias=False) for size in (d_in, d))
        self.roots = nn.ModuleList(nn.Linear(size, d, bias=False) for size in (d_in, d) if root)
        self.biases = nn.ParameterList(torch.zeros(d) for _ in self.layers)

    def forward(self, view: View, heard: Sent | None = None) -> tuple[Tensor, Sent]:
        """Without `heard`, the subjects are the training subjects, and hear each other."""
        x, edges = view
        sent: Sent = {}
        heard = heard or sent
        weight, degree = None, edges.counts.to(x.dtype)
        if self.reach is not None:
            # -|u_i - u_j|^2 / 2 = u_i . u_j - |u_i|^2 / 2 - |u_j|^2 / 2. The terms cancel, which single
            # precision would not survive far from the origin.
            sent["place"] = u = x.double() @ (self.metric.double() / self.reach)
            sent["half"] = half = u.square().sum(1) / 2
            halves = half.index_select(0, edges.receivers) + heard["half"].index_select(0, edges.senders)
            weight = (edges.dots(u, heard["place"]) - halves).to(x.dtype).exp()
            degree = torch.zeros_like(degree).index_add(0, edges.receivers, weight)
        scale = (1 + degree).rsqrt()[:, None]
        for k, (dropout, layer, bias) in enumerate(zip(self.dropouts, self.layers, self.biases)):
            x = dropout(x)
            sent[k] = scale * layer(x)
            own = self.roots[k](x) + bias if self.roots else bias
            x = torch.addcmul(own, scale, edges.sum(heard[k], weight) + sent[k]).relu()
        return x, sent


class Output(NamedTuple):
    logits: Tensor  # (subjects, classes)
    attention: Tensor  # (subjects, branches)
    sent: list[Sent]
    votes: Tensor  # (subjects, branches, classes): the logits if one branch had all the attention


class MFFGCN(nn.Module):
    def __init__(self, branches: Sequence[Branch], d: int, n_classes: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(branches)
        self.attention = nn.Linear(len(branches) * d, len(branches))
        self.head = nn.Linear(len(branches) * d, n_classes)

    def forward(self, views: Sequence[View], heard: Sequence[Sent] | None = None) -> Output:
        """New subjects are scored by passing the training subjects' `sent` as `heard`."""
        outputs, sent = zip(*(b(views[i], heard[i] if heard else None) for i, b in enumerate(self.branches)))
        z = torch.stack(outputs, 1)  # (subjects, branches, d)
        attention = self.attention(z.flatten(1)).softmax(1)
        # [a Z1 | b Z2 | c Z3] W = a Z1 W1 + b Z2 W2 + c Z3 W3
        blocks = self.head.weight.unflatten(1, z.shape[1:])
        votes = torch.einsum("nbd,cbd->nbc", z, blocks) + self.head.bias
        return Output((attention[..., None] * votes).sum(1), attention, list(sent), votes)

    def costs(self, on_inputs: float, on_neighbours: float) -> dict[Tensor, float]:
        """Each weight matrix's factor in the ridge penalty: 1, plus `on_inputs` where subjects' values enter.

        For the weights on what neighbours send, `on_inputs` counts `on_neighbours` times.
        """
        extra = {"attention.weight": 1.0, "roots.0.weight": 1.0, "layers.0.weight": on_neighbours}
        return {
            weight: 1 + on_inputs * sum(factor for end, factor in extra.items() if name.endswith(end))
            for name, weight in self.named_parameters()
            if name.endswith("weight")
        }
