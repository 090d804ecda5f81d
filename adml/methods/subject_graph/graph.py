"""The graph whose nodes are training subjects, and the rule by which a new subject joins it.

Departs from the paper: a new subject hears from training subjects, and nobody hears from it. In a
joint graph, one patient's risk would depend on the others in the request.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from adml.methods.subject_graph.neighbours import Points
from adml.models.settings import Count, NonNegative, Positive, Rate, configurable, evenly, log_scale
from adml.models.state import State
from adml.models.training import Training

Kind = Literal["nearest", "threshold"]
GRAPH_SPACE = {
    "degree": log_scale(3, 40),
    "width": [16, 32, 64],
    "dropout": evenly(0, 0.6),
    "lr": log_scale(3e-3, 5e-2),
}
PLAIN_GRAPH_SPACE = GRAPH_SPACE | {"input_dropout": evenly(0, 0.6), "weight_decay": log_scale(1e-3, 5)}


@configurable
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

    def in_words(self) -> str:
        linked = (
            f"their {self.degree} nearest" if self.graph == "nearest" else f"{self.degree} others on average"
        )
        return (
            f"Subjects were linked to {linked}, and a graph network of width {self.width} was trained by "
            f"{self.schedule_in_words()}. A test subject was linked to no other test subject."
        )


def fit_graph(points: Points, kind: Kind, degree: int) -> State:
    """The linking rule, and the "links" among the points: (2, edges), receivers then senders."""
    degree = min(degree, len(points) - 1)
    if kind == "threshold":
        rule = _fit_threshold(points, degree)
        links = [_where(rows, affinity > rule["cut"]) for rows, affinity in _own_affinities(points, rule)]
        return rule | {"links": np.hstack(links, dtype=np.int32)}
    nearest, radii = zip(*(_nearest(rows, d2, degree) for rows, d2 in _to_others(points)))
    return {"degree": degree, "radius": np.concatenate(radii), "links": np.hstack(nearest, dtype=np.int32)}


class SubjectGraph:
    """A fitted graph beside its training rows."""

    def __init__(self, points: Points, kind: Kind, state: State) -> None:
        self.points, self.kind, self.state = points, kind, state
        self.links: np.ndarray = state["links"].astype(np.int64)

    def join(self, x: np.ndarray) -> np.ndarray:
        """Whom new rows hear from: (2, edges), positions in x, then training subjects."""
        return np.hstack([self.join_at(rows, d2) for rows, d2 in self.points.blocks(x)])

    def join_at(self, rows: np.ndarray, d2: np.ndarray) -> np.ndarray:
        """The same for one of `Points.blocks`."""
        if self.kind == "nearest":
            return _nearest(rows, d2, self.state["degree"])[0]
        return _where(rows, _affinities(d2, self.state) > self.state["cut"])

    def join_reversed(self, x: np.ndarray) -> np.ndarray:
        """As `join`, but the training subjects that would count a new row among their nearest."""
        return np.hstack([_where(rows, d2 < self.state["radius"]) for rows, d2 in self.points.blocks(x)])


def health(state: State, y: np.ndarray, name: str) -> dict[str, float]:
    """Homophily, the share of links within a class, is left out where there are no links."""
    links, n = state["links"], len(y)
    matrix = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(n, n))
    measures = {
        "degree": links.shape[1] / n,
        "isolated_share": 1 - len(np.unique(links[0])) / n,
        "components": connected_components(matrix, directed=False, return_labels=False),
    }
    if links.size:
        measures["homophily"] = np.mean(y[links[0]] == y[links[1]])
    return {f"{name}_{key}": float(value) for key, value in measures.items()}


def _where(rows: np.ndarray, mask: np.ndarray) -> np.ndarray:
    here, senders = mask.nonzero()
    return np.stack([rows[here], senders])


def _to_others(points: Points) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The points' own blocks, in which none is near itself."""
    for rows, d2 in points.blocks():
        d2[np.arange(len(rows)), rows] = np.inf
        yield rows, d2


def _nearest(rows: np.ndarray, d2: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Links to each row's k nearest, and its squared distance to the last of them."""
    nearest = np.argpartition(d2, k - 1, axis=1)[:, :k]
    return np.stack([rows.repeat(k), np.sort(nearest).ravel()]), d2[np.arange(len(rows)), nearest[:, -1]]


def _fit_threshold(points: Points, degree: int) -> State:
    n = len(points)
    sigma = sum(np.sqrt(d2).sum() for _, d2 in points.blocks()) / (n * (n - 1))
    rule: State = {"spread": max(2 * sigma**2, 1.0)}
    rule["totals"] = np.concatenate([np.exp(-d2 / rule["spread"]).sum(1) for _, d2 in points.blocks()])
    # The cut is the largest affinity that is left out, so that ties cannot inflate the graph.
    top = np.zeros(n * degree + 1)
    for _, affinity in _own_affinities(points, rule):
        top = np.partition(np.append(top, affinity[affinity > top[0]]), -len(top))[-len(top) :]
    return rule | {"cut": float(top[0])}


def _own_affinities(points: Points, rule: State) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return ((rows, _affinities(d2, rule, rule["totals"][rows])) for rows, d2 in _to_others(points))


def _affinities(d2: np.ndarray, rule: State, totals: np.ndarray | None = None) -> np.ndarray:
    """Gaussian similarities, normalised to rows of sum one and then symmetrised. New rows have no totals."""
    similarity = np.exp(-d2 / rule["spread"])
    row_totals = 1 + similarity.sum(1) if totals is None else totals
    return similarity * (0.5 / row_totals[:, None] + 0.5 / rule["totals"])
