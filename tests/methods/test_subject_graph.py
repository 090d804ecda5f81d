import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from adml.methods.subject_graph import neighbours
from adml.methods.subject_graph.graph import SubjectGraph, fit_graph, health
from adml.methods.subject_graph.neighbours import Points

X, NEW = np.split(np.random.default_rng(0).standard_normal((70, 6)).astype(np.float32), [60])


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK", 400)
    monkeypatch.setattr(neighbours, "MIN_QUERIES", 1)


def adjacency(links, n):
    matrix = np.zeros((n, len(X)), bool)
    matrix[tuple(links)] = True
    return matrix


def test_each_subject_hears_its_nearest_others():
    graph = SubjectGraph(Points(X), "nearest", fit_graph(Points(X), "nearest", 4))
    rank, new_rank = (cdist(x, X).argsort(1).argsort(1) for x in (X, NEW))
    np.testing.assert_array_equal(adjacency(graph.links, 60), (rank > 0) & (rank <= 4))
    np.testing.assert_array_equal(adjacency(graph.join(NEW), 10), new_rank < 4)
    radius = np.sort(cdist(X, X))[:, 4]
    np.testing.assert_array_equal(adjacency(graph.join_reversed(NEW), 10), cdist(NEW, X) < radius)


def test_the_threshold_keeps_the_largest_symmetrised_similarities():
    graph = SubjectGraph(Points(X), "threshold", fit_graph(Points(X), "threshold", 6))
    old, new = (np.exp(-(cdist(x, X) ** 2) / (2 * pdist(X).mean() ** 2)) for x in (X, NEW))
    affinity = (old / old.sum(1)[:, None] + old / old.sum(1)) / 2
    np.fill_diagonal(affinity, 0)
    cut = np.sort(affinity, axis=None)[-361]
    np.testing.assert_array_equal(adjacency(graph.links, 60), affinity > cut)
    joined = (new / (1 + new.sum(1)[:, None]) + new / old.sum(1)) / 2 > cut
    np.testing.assert_array_equal(adjacency(graph.join(NEW), 10), joined)


@pytest.mark.parametrize("kind", ["nearest", "threshold"])
def test_ties_fall_the_same_way_in_any_batch(kind):
    x, new = np.sign(X) * np.float32(0.7), np.sign(NEW) * np.float32(0.7)
    graph = SubjectGraph(Points(x), kind, fit_graph(Points(x), kind, 5))
    alone = [adjacency(graph.join(row[None]), 1)[0] for row in new]
    np.testing.assert_array_equal(alone, adjacency(graph.join(new), 10))
    assert 0 < graph.links.shape[1] <= 5 * 60


def test_health_of_a_known_graph():
    state = {"links": np.array([[0, 1, 1, 2], [1, 0, 2, 1]])}
    expected = {"g_degree": 1, "g_isolated_share": 0.25, "g_components": 2, "g_homophily": 0.5}
    assert health(state, np.array([0, 0, 1, 1]), "g") == expected
