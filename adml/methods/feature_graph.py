"""The graph of one modality's features, which all subjects share."""

from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from adml.data.layout import Modality
from adml.models.state import State
from adml.models.steps import Split

NEIGHBOURS = 6


def feature_graphs(split: Split, max_nodes: int) -> list[State]:
    """For each modality: its "name", "features" (nodes, slots), -1 where empty, and "edges" (2, edges).

    Edges go both ways, without self-loops. They are the given ones, or else a clique per domain, or
    else each node's nearest by training correlation, after grouping down to `max_nodes` nodes.
    """
    return [_graph(modality, split, max_nodes) for modality in split.preprocessor.layout.modalities]


def _graph(modality: Modality, split: Split, max_nodes: int) -> State:
    nodes = [
        [f for column in members for f in split.preprocessor.features(column)]
        for members in modality.nodes.values()
    ]
    position = {name: i for i, name in enumerate(modality.nodes)}
    if modality.edges is not None:
        pairs = [(position[a], position[b]) for a, b in modality.edges]
    elif modality.domains:
        pairs = [
            (position[a], position[b])
            for members in modality.domains.values()
            for a, b in combinations(members, 2)
        ]
    else:
        if len(nodes) > max_nodes:
            distance = squareform(1 - _likeness(nodes, split.train.X), checks=False)
            groups = np.array_split(leaves_list(linkage(distance.clip(0), "average")), max_nodes)
            nodes = [[f for i in group for f in nodes[i]] for group in groups]
        nearest = np.argsort(-_likeness(nodes, split.train.X), axis=1, kind="stable")[:, : NEIGHBOURS + 1]
        pairs = [(i, int(j)) for i, row in enumerate(nearest) for j in row]
    features = np.full((len(nodes), max(map(len, nodes))), -1)
    for row, members in zip(features, nodes):
        row[: len(members)] = members
    edges = sorted({pair for a, b in pairs if a != b for pair in ((a, b), (b, a))})
    return {"name": modality.name, "features": features, "edges": np.array(edges, int).reshape(-1, 2).T}


def _likeness(nodes: list[list[int]], X: np.ndarray) -> np.ndarray:
    """Absolute correlation between the nodes' mean features, (nodes, nodes)."""
    values = np.stack([X[:, features].mean(1) for features in nodes])
    values -= values.mean(1, keepdims=True)
    values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-12
    return np.abs(values @ values.T)
