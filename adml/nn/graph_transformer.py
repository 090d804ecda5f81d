"""The Graph Transformer of the first paper (equations 1-6), for a graph that all subjects share.

Edge-wise gathering is waste on one small shared graph. Its connected components are packed into equal
tiles instead, and attention is masked batched matmuls within a tile.
"""

from itertools import pairwise

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor, nn

from adml.nn.layers import Dropout, NodeEmbedding, NodeFeatures

MASKED = -1e9


def tile(n_nodes: int, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pack whole components into tiles.

    Returns the node in each place, (tiles, size), -1 where empty, and which places may attend to
    which, (tiles, size, size). Every place attends to itself.
    """
    graph = coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(n_nodes, n_nodes)).tocsr()
    count, label = connected_components(graph, directed=False)
    components = sorted((np.flatnonzero(label == k).tolist() for k in range(count)), key=len, reverse=True)

    def first_fit(size: int) -> list[list[int]]:
        tiles: list[list[int]] = []
        for nodes in components:
            if (room := next((t for t in tiles if len(t) + len(nodes) <= size), None)) is None:
                tiles.append(room := [])
            room += nodes
        return [t + [-1] * (size - len(t)) for t in tiles]

    # A place costs about as much in projections as attending to 48 others does.
    smallest = max(len(components[0]), min(n_nodes, 8))
    packings = (np.array(first_fit(size)) for size in range(smallest, smallest + 17))
    places = min(packings, key=lambda p: p.size * (48 + p.shape[1]))
    linked = np.stack([graph[t][:, t].toarray() > 0 for t in places])
    linked &= (places >= 0)[:, :, None] & (places >= 0)[:, None, :]
    return places, linked.transpose(0, 2, 1) | np.eye(places.shape[1], dtype=bool)


class SharedGraphAttention(nn.Module):
    """Equations 1-6, folded.

    Per head, W_Q^T W_K and W_O W_V are multiplied out on each pass, so keys and values are the input
    itself. The key bias is left out: it cancels in the softmax.
    """

    def __init__(self, d_in: int, d_out: int, *, n_heads: int, d_head: int) -> None:
        super().__init__()
        self.n_heads, self.d_head = n_heads, d_head
        self.query = nn.Linear(d_in, n_heads * d_head)
        self.key = nn.Linear(d_in, n_heads * d_head, bias=False)
        self.value = nn.Linear(d_in, n_heads * d_head)
        self.out = nn.Linear(n_heads * d_head, d_out)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """x: (rows, tiles, size, d_in); mask: (tiles, size, size), added to the scores."""
        rows, tiles, size, d = x.shape
        heads = (self.n_heads, self.d_head)
        key = self.key.weight.view(*heads, d).transpose(1, 2) * self.d_head**-0.5  # (heads, d, d_head)
        w_score = (key @ self.query.weight.view(*heads, d)).flatten(0, 1)  # (heads * d, d)
        b_score = (key @ self.query.bias.view(*heads, 1)).flatten()
        w_out = self.out.weight.view(-1, *heads).transpose(0, 1) @ self.value.weight.view(*heads, d)
        w_out = w_out.transpose(0, 1).flatten(1)  # (d_out, heads * d)
        b_out = self.out(self.value.bias)

        nodes = x.reshape(rows * tiles, size, d)
        queries = nn.functional.linear(nodes, w_score, b_score).view(-1, size * self.n_heads, d)
        # Keys run along the middle axis, so that the softmax is vectorised over the long last one.
        scores = torch.bmm(nodes, queries.transpose(1, 2)).view(rows, tiles, size, size * self.n_heads)
        scores = scores.add_(mask.transpose(1, 2).repeat_interleave(self.n_heads, 2).to(scores.dtype))
        attention = scores.softmax(2).flatten(0, 1)
        mixed = torch.bmm(attention.transpose(1, 2), nodes).view(rows, tiles, size, self.n_heads * d)
        return nn.functional.linear(mixed, w_out, b_out)


class GraphTransformer(nn.Module):
    """(rows, features) -> (rows, d_embedding): attention layers, then pooling over the nodes."""

    mask: Tensor
    occupied: Tensor

    def __init__(
        self,
        features: np.ndarray,
        edges: np.ndarray,
        *,
        d: int,
        d_embedding: int,
        n_heads: int,
        n_layers: int,
        dropout: float,
        node_identity: bool,
        max_pool: bool,
    ) -> None:
        """features: (nodes, slots) positions in the model matrix; edges: (2, edges), source to target."""
        super().__init__()
        places, linked = tile(len(features), edges)
        self.register_buffer("mask", torch.where(torch.from_numpy(linked), 0, MASKED), persistent=False)
        self.register_buffer("occupied", torch.from_numpy(places.ravel() >= 0)[:, None], persistent=False)
        self.nodes = NodeFeatures(
            torch.from_numpy(np.where(self.occupied.numpy(), features[places.ravel()], -1))
        )
        self.embed = NodeEmbedding(places.size, features.shape[1], d) if node_identity else None
        widths = [d if node_identity else features.shape[1], *[d] * (n_layers - 1), d_embedding]
        # Departs from the paper, which is silent here: a last layer that narrows the embedding has one head.
        self.layers = nn.ModuleList(
            SharedGraphAttention(d_in, d_out, n_heads=n_heads if d_out == d else 1, d_head=d_out)
            for d_in, d_out in pairwise(widths)
        )
        self.dropout = Dropout(dropout)
        self.max_pool = max_pool

    def forward(self, x: Tensor) -> Tensor:
        h = self.nodes(x)
        if self.embed is not None:
            h = self.embed(h).relu()
        h = h.view(len(x), *self.mask.shape[:2], -1)
        for layer in self.layers:
            # Departs from the paper, whose equations have no ReLU: without it the values stay linear.
            update = self.dropout(layer(h, self.mask).relu_())
            h = h + update if self.embed is not None and update.shape == h.shape else update
        h = h.flatten(1, 2)  # (rows, places, d_embedding), never negative
        if self.max_pool:
            return (h * self.occupied).max(1).values
        return (h * self.occupied).sum(1) * h.shape[1] ** -0.5
