"""Message passing that never builds a tensor of all the messages, (edges, width)."""

import warnings
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad


class Edges:
    """Who hears from whom. Receivers and senders may be different sets of nodes."""

    def __init__(self, links: Tensor, shape: tuple[int, int]) -> None:
        """links: (2, edges), receivers and senders, sorted by both. shape: how many nodes of each kind."""
        self.receivers, self.senders = links.int().contiguous()
        self.shape = shape
        self.counts = torch.bincount(self.receivers, minlength=shape[0])
        self.offsets = pad(self.counts.cumsum(0), (1, 0)).int()

    def sum(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        """For each receiver i, sum_j weight_ij x_j. x: (senders, d); weight: (edges,), one if None."""
        return _Sum.apply(self, x, weight) if torch.is_grad_enabled() else self._forwards(x, weight)

    def gaps(self, a: Tensor, b: Tensor) -> Tensor:
        """For each edge, a_i - b_j, as (d, edges). a: (receivers, d); b: (senders, d)."""
        return (a.index_select(0, self.receivers) - b.index_select(0, self.senders)).T.contiguous()

    def _forwards(self, x: Tensor, weight: Tensor | None) -> Tensor:
        return embedding_bag(
            self.senders,
            x.detach().contiguous(),
            self.offsets,
            mode="sum",
            per_sample_weights=None if weight is None else weight.detach().contiguous(),
            include_last_offset=True,
        )

    def _backwards(self, x: Tensor, weight: Tensor | None) -> Tensor:
        flipped, order = self._flipped
        return flipped._forwards(x, None if weight is None else weight.index_select(0, order))

    def _dots(self, a: Tensor, b: Tensor) -> Tensor:
        """For each edge, a_i . b_j."""
        return torch.sparse.sampled_addmm(
            self._pattern.to(a.dtype), a.contiguous(), b.contiguous().T
        ).values()

    @cached_property
    def _pattern(self) -> Tensor:
        zeros = torch.zeros(len(self.senders), device=self.senders.device)
        with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
            return torch.sparse_csr_tensor(
                self.offsets, self.senders, zeros, self.shape, check_invariants=False
            )

    @cached_property
    def _flipped(self) -> tuple["Edges", Tensor]:
        """Sorted once here; embedding_bag's own backward pass would sort on every step."""
        senders, order = self.senders.sort(stable=True)
        return Edges(torch.stack([senders, self.receivers[order]]), self.shape[::-1]), order.int()


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, x: Tensor, weight: Tensor | None) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(x, weight)
        return edges._forwards(x, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        of_weight = ctx.edges._dots(grad, x) if ctx.needs_input_grad[2] else None
        return None, ctx.edges._backwards(grad, weight), of_weight


class _SquaredLengths(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gaps: Tensor, metric: Tensor) -> Tensor:
        ctx.save_for_backward(gaps, metric)
        return (metric.T @ gaps).square_().sum(0)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        gaps, metric = ctx.saved_tensors
        return None, 2 * ((gaps * grad) @ gaps.T) @ metric


def squared_lengths(gaps: Tensor, metric: Tensor) -> Tensor:
    """|g W|^2 for each column g of `gaps`, which are fixed. Autograd would pass over them far more often."""
    return _SquaredLengths.apply(gaps, metric)
