"""Diffusion maps at several neighbour counts, and their Nystrom extension to new subjects."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.linalg import eigh
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, lobpcg

from adml.methods.subject_graph.neighbours import Points, on_grid, picked, rows_of
from adml.models.state import State

DENSE = 400  # up to this many points, a dense solve is the fastest


def fit_maps(x: np.ndarray, neighbours: Sequence[int], dimensions: int, time: int, seed: int) -> State:
    """One map of x per neighbour count, all from one search for neighbours.

    Identical rows count once: a crowd of them would have no radius, and link every pair.
    """
    position, _ = pd.factorize(np.array([row.tobytes() for row in on_grid(x).astype(np.int32)], dtype=object))
    _, distinct = np.unique(position, return_index=True)
    if not neighbours:
        return {"distinct": distinct, "scales": []}
    points = Points(x[distinct])
    counts = [min(n, len(points) - 1) for n in neighbours]
    radii = np.empty((len(counts), len(points)))

    def within_widest() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows, d2 in points.blocks():
            radii[:, rows] = _radii(d2, counts)
            yield d2, d2 <= radii[:, rows].max(0)[:, None]

    near = picked(within_widest())
    scales = []
    for count, radius in zip(counts, radii):
        epsilon = max(float(np.median(radius)), 1.0)
        inside = np.flatnonzero(near.data <= radius.repeat(np.diff(near.indptr)))
        where = (near.indices[inside], inside.searchsorted(near.indptr).astype(np.int32))
        kernel = csr_array((np.exp(-near.data[inside] / epsilon), *where), shape=near.shape)
        kernel = kernel.maximum(kernel.T)
        scale = _embed(kernel, dimensions, time, np.random.default_rng(seed))
        scale["coordinates"] = scale["coordinates"][position].astype(np.float32)
        scales.append(scale | {"count": count, "radius": radius, "epsilon": epsilon})
    return {"distinct": distinct, "scales": scales}


def nystrom(maps: State, d2: np.ndarray) -> list[np.ndarray]:
    """Place new rows in each map, given their squared distances to the training rows.

    A training row comes back at its own coordinates.
    """
    if not (scales := maps["scales"]):
        return []
    d2 = d2 if len(maps["distinct"]) == d2.shape[1] else d2.take(maps["distinct"], 1)
    nearest, *radii = _radii(d2, [0, *(scale["count"] for scale in scales)])
    widest = max(range(len(scales)), key=lambda i: scales[i]["count"])
    near = picked([(d2, (d2 <= radii[widest][:, None]) | (d2 <= scales[widest]["radius"]))])
    rows, placed = rows_of(near), []
    for scale, radius in zip(scales, radii):
        inside = near.data <= np.maximum(radius[rows], scale["radius"][near.indices])
        # Measuring from the nearest point changes no ratio, and keeps a far subject's row from vanishing.
        weights = np.exp((nearest[rows] - near.data) / scale["epsilon"]) * inside
        kernel = csr_array((weights, near.indices, near.indptr), shape=near.shape)
        placed.append((kernel @ scale["basis"] / np.bincount(rows, weights)[:, None]).astype(np.float32))
    return placed


def _radii(d2: np.ndarray, counts: Sequence[int]) -> np.ndarray:
    """Squared distance to each count's neighbour, (counts, rows). The nearest point is the 0th."""
    nearest = np.partition(d2, max(counts), axis=1)[:, : max(counts) + 1]
    return np.sort(nearest, axis=1)[:, counts].T


def _embed(kernel: csr_array, dimensions: int, time: int, rng: np.random.Generator) -> State:
    """Coordinates lambda^t psi = P basis, for P the kernel with rows summing to one."""
    degree = kernel.sum(1)
    root = np.sqrt(degree)
    symmetric = kernel.copy()
    symmetric.data /= root[rows_of(kernel)] * root[kernel.indices]
    components = connected_components(kernel, connection="strong", return_labels=False)  # needs no transpose
    k = min(dimensions, len(degree) - 1)
    values, basis = np.zeros(dimensions), np.zeros((len(degree), dimensions))
    if k:
        leading, vectors = _leading(symmetric, root / np.linalg.norm(root), k, components == 1, rng)
        order = np.argsort(-leading, kind="stable")
        values[:k], psi = leading[order], vectors[:, order] / root[:, None]
        basis[:, :k] = psi * np.sign(psi[np.abs(psi).argmax(0), np.arange(k)])
    basis *= values ** (time - 1)
    coordinates = kernel @ basis / degree[:, None]
    # One factor for all coordinates brings them to unit order and keeps the ratios of distances.
    size = np.sqrt(np.mean(coordinates**2)) or 1.0
    return {
        "coordinates": coordinates / size,
        "basis": basis / size,
        "eigenvalues": values[:k],
        "components": components,
    }


def _leading(
    matrix: csr_array, constant: np.ndarray, k: int, connected: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The k largest eigenpairs, with the eigenvector `constant` moved from 1 to the far end, -1."""
    n = len(constant)
    if n <= max(DENSE, 6 * k):
        return eigh(matrix.toarray() - 2 * np.outer(constant, constant), subset_by_index=(n - k, n - 1))
    if connected:
        moved = LinearOperator((n, n), lambda v: matrix @ v - 2 * (constant @ v) * constant, dtype=float)
        with suppress(ArpackNoConvergence):
            start = rng.uniform(-1, 1, n)
            return eigsh(moved, k, which="LA", ncv=min(n, 3 * k + 20), tol=1e-5, maxiter=40, v0=start)
    # Lanczos misses repeated eigenvalues, and stalls on the crowded ones of a long, thin cloud. A block
    # method does neither. Where it stops short its vectors are still smooth, and Nystrom still exact.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return lobpcg(matrix, rng.standard_normal((n, k)), Y=constant[:, None], tol=1e-6, maxiter=150)
