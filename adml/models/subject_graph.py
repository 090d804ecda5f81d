"""The graph whose nodes are training subjects, and the rule by which a new subject joins it.

Departs from the paper: a new subject hears from training subjects, and nobody hears from it. In a
joint graph, one patient's risk would depend on the others in the request.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from adml.models.neighbours import Points
from adml.models.networks import Training
from adml.models.settings import Count, NonNegative, Positive, Rate
from adml.models.state import State

Kind = Literal["nearest", "threshold"]


@dataclass(kw_only=True, repr=False, eq=False)
class GraphTraining(Training):
    """The settings that all networks on a subject graph have."""

    # Departs from the paper, whose one threshold isolates outlying subjects. With "nearest", a
    # training subject hears from as many others as a new one does.
    graph: Kind = "nearest"
    degree: Count = 20  # how many others a subject hears from; with "threshold", on average
    width: Count = 32
    dropout: Rate = 0.3
    input_dropout: Rate = 0.3
    batch_size: Count | None = None
    lr: Positive = 0.01
    patience: Count | None = 40
    weight_decay: NonNegative = 0.01


def fit_graph(points: Points, kind: Kind, degree: int) -> State:
    """The linking rule, and the "links" among the points: (2, edges), receivers then senders."""
    degree = min(degree, len(points) - 1)
    if kind == "threshold":
        rule = _fit_threshold(points, degree)
        return rule | {"links": _above_cut(points, rule, None).astype(np.int32)}
    links, radius = _nearest(points, degree, None)
    return {"degree": degree, "radius": radius, "links": links.astype(np.int32)}


class SubjectGraph:
    """A fitted graph beside its training rows."""

    def __init__(self, points: Points, state: State) -> None:
        self.points, self.state = points, state
        self.links: np.ndarray = state["links"].astype(np.int64)

    def join(self, x: np.ndarray) -> np.ndarray:
        """Whom new rows hear from: (2, edges), positions in x, then training subjects."""
        if "cut" in self.state:
            return _above_cut(self.points, self.state, x)
        return _nearest(self.points, self.state["degree"], x)[0]

    def join_reversed(self, x: np.ndarray) -> np.ndarray:
        """As `join`, but the training subjects that would count a new row among their nearest."""
        return _where((rows, d2 < self.state["radius"]) for rows, d2 in self.points.blocks(x))


def health(state: State, y: np.ndarray, name: str) -> dict[str, float]:
    """Homophily, the share of links within a class, is left out where there are no links."""
    links, n = state["links"], len(y)
    matrix = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(n, n))
    found = {
        "degree": links.shape[1] / n,
        "isolated_share": 1 - len(np.unique(links[0])) / n,
        "components": connected_components(matrix, directed=False, return_labels=False),
    }
    if links.size:
        found["homophily"] = np.mean(y[links[0]] == y[links[1]])
    return {f"{name}_{key}": float(value) for key, value in found.items()}


def _where(masks: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    return np.concatenate([np.argwhere(mask) + np.array([rows[0], 0]) for rows, mask in masks]).T


def _nearest(points: Points, k: int, queries: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Links to each query's k nearest, and its squared distance to the last of them."""
    senders, radius = [], []
    for rows, d2 in points.blocks(queries):
        here = np.arange(len(rows))
        if queries is None:
            d2[here, rows] = np.inf
        nearest = np.argpartition(d2, k - 1, axis=1)[:, :k]
        senders.append(np.sort(nearest).ravel())
        radius.append(d2[here, nearest[:, -1]])
    flat = np.concatenate(senders)
    return np.stack([np.arange(len(flat)) // k, flat]), np.concatenate(radius)


def _above_cut(points: Points, rule: State, queries: np.ndarray | None) -> np.ndarray:
    return _where((rows, affinity > rule["cut"]) for rows, affinity in _affinities(points, rule, queries))


def _fit_threshold(points: Points, degree: int) -> State:
    n = len(points)
    sigma = sum(np.sqrt(d2).sum() for _, d2 in points.blocks()) / (n * (n - 1))
    rule: State = {"spread": max(2 * sigma**2, 1.0)}
    rule["totals"] = np.concatenate([np.exp(-d2 / rule["spread"]).sum(1) for _, d2 in points.blocks()])
    # The cut is the largest affinity that is left out, so that ties cannot inflate the graph.
    top = np.zeros(n * degree + 1)
    for _, affinity in _affinities(points, rule, None):
        top = np.partition(np.append(top, affinity[affinity > top[0]]), -len(top))[-len(top) :]
    return rule | {"cut": float(top[0])}


def _affinities(
    points: Points, rule: State, queries: np.ndarray | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Gaussian similarities, normalised to rows of sum one and then symmetrised."""
    for rows, d2 in points.blocks(queries):
        similarity = np.exp(-d2 / rule["spread"])
        if queries is None:
            similarity[np.arange(len(rows)), rows] = 0
        own = rule["totals"][rows] if queries is None else 1 + similarity.sum(1)
        yield rows, similarity * (0.5 / own[:, None] + 0.5 / rule["totals"])
