import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist, pdist

from adml.methods.subject_graph import neighbours
from adml.methods.subject_graph.diffusion_map import DENSE, fit_maps, nystrom
from adml.methods.subject_graph.neighbours import Points


def cloud(n, d=5, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d)).astype(np.float32)


def far_apart(n, parts):
    return cloud(n) + 30 * (np.arange(n) % parts)[:, None].astype(np.float32)


def walk(x, count):
    """The transition matrix and its stationary distribution, straight from the definition."""
    d2 = cdist(*[neighbours.on_grid(x)] * 2, "sqeuclidean")
    radius = np.sort(d2, axis=1)[:, count]
    kernel = np.exp(-d2 / np.median(radius)) * (d2 <= np.maximum.outer(radius, radius))
    return kernel / kernel.sum(1, keepdims=True), kernel.sum(1) / kernel.sum()


@pytest.mark.parametrize("time", [1, 3])
def test_all_coordinates_together_reproduce_diffusion_distances(time):
    x = cloud(40)
    transition, stationary = walk(x, 8)
    expected = pdist(np.linalg.matrix_power(transition, time) / np.sqrt(stationary))
    found = pdist(fit_maps(x, [8], 39, time, 0)["scales"][0]["coordinates"])
    np.testing.assert_allclose(found / found.mean(), expected / expected.mean(), rtol=1e-4)


@pytest.mark.parametrize(
    "x", [cloud(60), cloud(DENSE + 50), far_apart(DENSE + 50, 4)], ids=["dense", "lanczos", "split"]
)
def test_eigenpairs_agree_with_a_dense_solve(x, monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK", 5000)
    monkeypatch.setattr(neighbours, "MIN_QUERIES", 1)
    for count, scale in zip((10, 25), fit_maps(x, (10, 25), 6, 1, 0)["scales"]):
        transition, stationary = walk(x, count)
        root = np.sqrt(stationary)[:, None]
        values, vectors = np.linalg.eigh(root * transition / root.T)
        np.testing.assert_allclose(scale["eigenvalues"], values[::-1][1:7], atol=1e-7)
        assert subspace_angles(scale["coordinates"].astype(float), vectors[:, -7:] / root).max() < 1e-3
        np.testing.assert_allclose(stationary @ scale["coordinates"], 0, atol=1e-5)


AWKWARD = {
    "plain": cloud(50),
    "two far clusters": far_apart(50, 2),
    "duplicates": np.repeat(cloud(6), 9, axis=0),
    "ties": np.sign(cloud(80)),
    "fewer subjects than neighbours": cloud(4),
    "all the same": np.zeros((9, 3), np.float32),
    "a long line": cloud(1500, 1),
}


def placed_in(maps, x, new):
    return nystrom(maps, np.vstack([d2 for _, d2 in Points(x).blocks(new)]))


@pytest.mark.parametrize("name", AWKWARD)
def test_nystrom_returns_the_training_rows(name):
    x = AWKWARD[name]
    maps = fit_maps(x, (5, 20), 8, 2, 0)
    for scale, placed in zip(maps["scales"], placed_in(maps, x, x), strict=True):
        assert placed.shape == (len(x), 8) and np.isfinite(placed).all()
        np.testing.assert_allclose(placed, scale["coordinates"], atol=1e-6)


def test_the_first_coordinate_tells_far_clusters_apart():
    scale = fit_maps(far_apart(50, 2), [5], 4, 1, 0)["scales"][0]
    first = scale["coordinates"][:, 0]
    assert scale["components"] == 2 and first[0] * first[1] < 0
    np.testing.assert_allclose(first, np.tile(first[:2], 25), atol=1e-5)


def test_a_very_far_subject_stays_within_the_map():
    x = cloud(50)
    maps = fit_maps(x, [5], 4, 1, 0)
    (placed,) = placed_in(maps, x, np.full((1, 5), 1e4, np.float32))
    assert 0 < np.abs(placed).max() <= np.abs(maps["scales"][0]["basis"]).max() + 1e-6
