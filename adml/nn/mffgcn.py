"""The MFF-GCN network: a two-layer GCN per view of the subjects, fused by attention."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from adml.nn.layers import Dropout
from adml.nn.propagation import Edges, squared_lengths


class View(NamedTuple):
    """What one branch sees."""

    x: Tensor  # (subjects, d)
    edges: Edges  # from the graph's own nodes to these, without self-loops
    gaps: Tensor | None = None  # for a learned adjacency: `edges.gaps`, which training does not change
    listeners: Edges | None = None  # the last of `edges`, if only the subjects that they lead to are scored


Sent = list[Tensor]  # what the graph's own nodes tell their listeners in one branch: a message per layer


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

    def forward(self, view: View, heard: Sent | None = None, *, to_send: bool = False) -> tuple[Tensor, Sent]:
        """Without `heard`, the first subjects are the graph's own nodes, and all hear those.

        With `to_send`, it stops at the last message.
        """
        x, edges, gaps, listeners = view
        sent: Sent = []
        weight, degree = None, edges.counts.to(x.dtype)
        if self.reach is not None:
            assert gaps is not None
            weight = (squared_lengths(gaps, self.metric / self.reach) * -0.5).exp()
            degree = torch.segment_reduce(weight, "sum", offsets=edges.offsets, unsafe=True)
        scale, n = (1 + degree).rsqrt()[:, None], edges.shape[1]
        for k, (dropout, layer, bias) in enumerate(zip(self.dropouts, self.layers, self.biases)):
            x = dropout(x) if self.training else x
            sent.append(scale * layer(x))
            messages, own, is_last = heard[k] if heard else sent[k][:n], sent[k], k + 1 == len(self.layers)
            if is_last and to_send:
                break
            if is_last and listeners:
                weight = None if weight is None else weight[len(weight) - len(listeners.senders) :]
                x, own, scale, edges = x[n:], own[n:], scale[n:], listeners
            alone = self.roots[k](x) + bias if self.roots else bias
            x = torch.addcmul(alone, scale, edges.sum(messages, weight).add_(own)).relu_()
        return x, sent


class Output(NamedTuple):
    logits: Tensor  # (subjects, classes)
    attention: Tensor  # (subjects, branches)
    votes: Tensor  # (subjects, branches, classes): the logits if one branch had all the attention


class MFFGCN(nn.Module):
    def __init__(self, branches: Sequence[Branch], d: int, n_classes: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(branches)
        self.attention = nn.Linear(len(branches) * d, len(branches))
        self.head = nn.Linear(len(branches) * d, n_classes)

    def forward(self, views: Sequence[View], heard: Sequence[Sent] | None = None) -> Output:
        """New subjects are scored by passing what the graph's own nodes `sent` as `heard`."""
        outputs = [b(views[i], heard[i] if heard else None)[0] for i, b in enumerate(self.branches)]
        # Subjects run along the last axis here, since the others are too short to vectorise.
        z = torch.cat(outputs, 1).T  # (branches * d, subjects)
        attention = torch.addmm(self.attention.bias[:, None], self.attention.weight, z).softmax(0)
        # [a Z1 | b Z2 | c Z3] W = a Z1 W1 + b Z2 W2 + c Z3 W3
        blocks = torch.block_diag(*self.head.weight.chunk(len(outputs), 1))
        votes = (blocks @ z).unflatten(0, (len(outputs), -1)) + self.head.bias[:, None]
        return Output((attention[:, None] * votes).sum(0).T, attention.T, votes.permute(2, 0, 1))

    def sent(self, views: Sequence[View]) -> list[Sent]:
        return [branch(view, to_send=True)[1] for branch, view in zip(self.branches, views)]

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
