"""Baselines that are standard graph networks on the subject graph."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import nn

from adml.errors import UserError
from adml.methods.subject_graph.graph import PLAIN_GRAPH_SPACE, GraphTraining, SubjectGraph, fit_graph, health
from adml.methods.subject_graph.neighbours import Points
from adml.methods.synthetic.landmarks import LandmarkClassifier
from adml.models.runtime import Scorer
from adml.models.settings import configurable, default
from adml.models.state import State
from adml.models.steps import Split, Step
from adml.models.training import restored, weights
from adml.nn.training import train

if TYPE_CHECKING:
    from adml.nn.population import Graph


def _network(kind: str, settings: GraphTraining, n_features: int, n_classes: int) -> nn.Module:
    from adml.nn.population import PopulationNetwork  # PyG takes seconds to import

    dropout = (settings.input_dropout, settings.dropout)
    return PopulationNetwork(kind, n_features, settings.width, n_classes, dropout)


def _graph(subjects: SubjectGraph, X: np.ndarray | None, kind: str, device: str = "cpu") -> "Graph":
    """The graph's own nodes or, given X, those new subjects with the nodes that they touch."""
    from adml.nn.population import Graph

    degree = np.bincount(subjects.links[0], minlength=len(subjects.points))
    if X is None:
        X, context, edges = subjects.points.x, np.empty(0, int), subjects.links[::-1]
    else:
        new, old = subjects.join(X)
        new_back, old_back = subjects.join_reversed(X) if kind == "dirgnn" else (new[:0], old[:0])
        context = np.union1d(old, old_back)
        inwards = [context.searchsorted(old), len(context) + new]
        outwards = [len(context) + new_back, context.searchsorted(old_back)]
        edges = np.concatenate([inwards, outwards], axis=1)
        degree = np.append(degree[context], np.bincount(new, minlength=len(X)))
    arrays = (X, context, edges.copy(), degree.astype(np.float32))
    return Graph(*(torch.as_tensor(array, device=device) for array in arrays))


def fit_population(kind: str, split: Split, settings: GraphTraining, landmarks: State | None = None) -> State:
    points = Points(landmarks["X"] if landmarks else split.train.X)
    state = fit_graph(points, settings.graph, settings.degree)
    subjects = SubjectGraph(points, settings.graph, state)
    nodes, held_out = (_graph(subjects, X, kind, split.device) for X in (None, split.validation.X))
    training = _graph(subjects, split.train.X, kind, split.device) if landmarks else nodes
    y, y_val = split.tensor(split.train.y), split.tensor(split.validation.y)
    network = _network(kind, settings, split.train.X.shape[1], split.n_classes).to(split.device)
    curves = train(
        network,
        lambda batch: split.target.loss(
            network(training, network(nodes)[1] if landmarks else ())[0][batch], y[batch]
        ),
        len(y),
        settings,
        lambda: split.target.loss(network(held_out, network(nodes)[1])[0], y_val),
    )
    return {
        "weights": weights(network),
        "classes": split.n_classes,
        "graph": state,
        "curves": curves,
        "metrics": health(state, landmarks["y"] if landmarks else split.train.y, "graph"),
    }


@configurable
class GCNClassifier(LandmarkClassifier):
    """Two graph convolutions on the subject graph (Kipf and Welling).

    Parameters
    ----------
    network
        The subject `graph` and its `degree`, the layers' `width` and `dropout`, and how they are trained.

    `LandmarkClassifier`, `Classifier` and `Estimator` describe the other parameters.

    Examples
    --------
    >>> model = GCNClassifier().set_params(network__degree=10).fit(X, y)
    """

    network: GraphTraining = default(GraphTraining())
    about = "Averages a patient's measures with those of the most similar subjects, and judges by the result."
    kind = "gcn"

    search_space = {"network": PLAIN_GRAPH_SPACE}

    def steps(self) -> tuple[Step, ...]:
        if self.kind == "dirgnn" and self.network.graph != "nearest":
            raise UserError(
                "A threshold graph has no directions for dirgnn. Set 'network.graph' to 'nearest'."
            )
        fit = partial(fit_population, self.kind)
        return *self.landmark_steps(), self.step_on_landmarks(self.kind, fit, self.network)

    def scorer(self, rows: np.ndarray | None, *states: Any) -> Scorer:
        rows, state = self.landmark_rows(rows, states), states[-1]
        subjects = SubjectGraph(Points(rows), self.network.graph, state["graph"])
        network = restored(
            _network(self.kind, self.network, rows.shape[1], state["classes"]), state["weights"]
        )
        _, heard = network(_graph(subjects, None, self.kind))
        return lambda X: network(_graph(subjects, X, self.kind), heard)[0].numpy()


class GATClassifier(GCNClassifier):
    """Two graph attention layers on the subject graph (Velickovic et al.).

    Parameters
    ----------
    network
        The subject `graph` and its `degree`, the layers' `width` and `dropout`, and how they are trained.

    `LandmarkClassifier`, `Classifier` and `Estimator` describe the other parameters.

    Examples
    --------
    >>> model = GATClassifier().set_params(network__degree=10).fit(X, y)
    """

    about = (
        "Averages a patient's measures with those of the most similar subjects, learning which "
        "of them to heed."
    )
    kind = "gat"


@configurable
class DirGNNClassifier(GCNClassifier):
    """Two layers with weights for each direction of the k-nearest graph (Rossi et al.).

    Parameters
    ----------
    network
        The subject `graph` and its `degree`, the layers' `width` and `dropout`, and how they are trained.

    `LandmarkClassifier`, `Classifier` and `Estimator` describe the other parameters.

    Examples
    --------
    >>> model = DirGNNClassifier().set_params(network__degree=10).fit(X, y)
    """

    network: GraphTraining = default(GraphTraining(epochs=60, patience=None, anneal=True, weight_decay=3.0))
    about = "Uses both the subjects whom a patient resembles most, and those who resemble the patient most."
    kind = "dirgnn"
