"""PyG networks that classify a subject by the graph of its features."""

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch_geometric.nn import GraphConv, GraphUNet, MixHopConv, SAGPooling

from adml.nn.layers import Dropout, NodeEmbedding, NodeFeatures


class GraphEncoder(nn.Module):
    """(rows, features) -> (rows, d), through one graph that all subjects share."""

    edges: Tensor

    def __init__(self, features: Tensor, edges: Tensor, d: int, d_pooled: int, dropout: float) -> None:
        """features: (nodes, slots), see NodeFeatures; edges: (2, edges)."""
        super().__init__()
        self.register_buffer("edges", edges, persistent=False)
        self.embed = nn.Sequential(NodeFeatures(features), NodeEmbedding(len(features), features.shape[1], d))
        # Pooled nodes differ little between subjects: standardise them, with averages that keep up.
        self.out = nn.Sequential(
            nn.BatchNorm1d(d_pooled, momentum=0.5), Dropout(dropout), nn.Linear(d_pooled, d), nn.ReLU()
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.out(self.pooled(self.embed(x)))

    def pooled(self, h: Tensor) -> Tensor:
        """h: (rows, nodes, d)"""
        raise NotImplementedError

    def side_by_side(self, h: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """All subjects as one PyG batch: nodes, edges, and each node's subject."""
        rows = torch.arange(len(h), device=h.device)
        edges = self.edges[:, None] + h.shape[1] * rows[:, None]
        return h.flatten(0, 1), edges.flatten(1), rows.repeat_interleave(h.shape[1])


def readout(h: Tensor) -> Tensor:
    """(rows, nodes, d) -> (rows, 2 d)"""
    return torch.cat([h.mean(1), h.amax(1)], 1)


class MixHop(GraphEncoder):
    """Each layer joins what lies zero, one and two edges away (Abu-El-Haija et al.)."""

    def __init__(self, features: Tensor, edges: Tensor, d: int, depth: int, dropout: float) -> None:
        super().__init__(features, edges, d, 6 * d, dropout)
        self.layers = nn.ModuleList(MixHopConv(3 * d if k else d, d, [0, 1, 2]) for k in range(depth))

    def pooled(self, h: Tensor) -> Tensor:
        for layer in self.layers:
            h = layer(h, self.edges).relu()
        return readout(h)


class UNet(GraphEncoder):
    """Graph U-Net (Gao and Ji), halving the nodes at each level."""

    def __init__(self, features: Tensor, edges: Tensor, d: int, depth: int, dropout: float) -> None:
        super().__init__(features, edges, d, 2 * d, dropout)
        self.unet = GraphUNet(d, d, d, depth)

    def pooled(self, h: Tensor) -> Tensor:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
            return readout(self.unet(*self.side_by_side(h)).view_as(h))


class SAGPool(GraphEncoder):
    """Hierarchical self-attention pooling (Lee et al.), halving the nodes at each level."""

    def __init__(self, features: Tensor, edges: Tensor, d: int, depth: int, dropout: float) -> None:
        super().__init__(features, edges, d, 2 * d, dropout)
        # These layers have weights for the node itself. Without, a clique's nodes would all tie.
        self.layers = nn.ModuleList(GraphConv(d, d, aggr="mean") for _ in range(depth))
        self.pools = nn.ModuleList(SAGPooling(d, aggr="mean") for _ in range(depth))

    def pooled(self, h: Tensor) -> Tensor:
        x, edges, subject = self.side_by_side(h)
        levels = []
        for layer, pool in zip(self.layers, self.pools):
            x, edges, _, subject, _, _ = pool(layer(x, edges).relu(), edges, batch=subject)
            levels.append(readout(x.unflatten(0, (len(h), -1))))
        return torch.stack(levels).sum(0)


ENCODERS = {"magnet": MixHop, "graph_unet": UNet, "sagpool": SAGPool}


class GraphClassifier(nn.Module):
    """Attention over the encoders' outputs, then a linear layer."""

    def __init__(self, encoders: Sequence[GraphEncoder], d: int, n_classes: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(encoders)
        self.attention = nn.Linear(d, 1)
        self.head = nn.Linear(d, n_classes)

    def forward(self, x: Tensor) -> Tensor:
        z = torch.stack([encoder(x) for encoder in self.encoders], 1)  # (rows, encoders, d)
        return self.head((self.attention(z).softmax(1) * z).sum(1))
