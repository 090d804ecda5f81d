"""Two PyG layers on a graph of subjects, which new subjects can listen to without changing it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.nn import DirGNNConv, GATConv, GCNConv

from adml.nn.layers import Dropout

HEADS = 4


class Graph(NamedTuple):
    """Some subjects, after the training subjects that they are linked to."""

    x: Tensor  # (subjects, features)
    context: Tensor  # (linked,) positions among the training subjects, which become the first nodes
    edge_index: Tensor  # (2, edges), as in PyG
    degree: Tensor  # (linked + subjects,) how many others each node hears from


class PopulationNetwork(nn.Module):
    def __init__(self, kind: str, d_in: int, d: int, n_classes: int, dropout: Sequence[float]) -> None:
        super().__init__()
        self.kind = kind
        self.dropouts = nn.ModuleList(map(Dropout, dropout))
        if kind == "gat":
            per_head = -(-d // HEADS)
            layers = [GATConv(d_in, per_head, HEADS), GATConv(per_head * HEADS, n_classes)]
        else:
            aggr = "mean" if kind == "dirgnn" else "add"
            layers = [GCNConv(a, b, normalize=False, aggr=aggr) for a, b in ((d_in, d), (d, n_classes))]
        self.layers = nn.ModuleList(map(DirGNNConv, layers) if kind == "dirgnn" else layers)

    def forward(self, graph: Graph, heard: Sequence[Tensor] = ()) -> tuple[Tensor, list[Tensor]]:
        """The subjects' logits, and their inputs to each layer. `heard`: those of the training subjects.

        What a layer makes of the context is thrown away, so nothing passes from one subject to another.
        """
        x, inputs = graph.x, []
        edges = _normalised(graph) if self.kind == "gcn" else (graph.edge_index,)
        for k, (dropout, layer) in enumerate(zip(self.dropouts, self.layers)):
            inputs.append(dropout(x.relu() if k else x))
            nodes = torch.cat([heard[k][graph.context], inputs[k]]) if heard else inputs[k]
            x = layer(nodes, *edges)[len(graph.context) :]
        return x, inputs


def _normalised(graph: Graph) -> tuple[Tensor, Tensor]:
    """D^-1/2 (A + I) D^-1/2, with the context's degrees as they were in training."""
    loops = torch.arange(len(graph.degree), device=graph.degree.device).expand(2, -1)
    edge_index = torch.cat([graph.edge_index, loops], 1)
    return edge_index, (1 + graph.degree).rsqrt()[edge_index].prod(0)
