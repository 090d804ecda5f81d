"""MFF-GCN's speed beside PyG and pyDiffMap, on one thread and simulated subjects."""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from multiprocessing import get_context
from statistics import median

import numpy as np
import torch
from scipy.linalg import subspace_angles
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from adml.methods.subject_graph.diffusion_map import fit_maps
from adml.methods.subject_graph.mffgcn import Maps, MFFGCNClassifier, Network, Views, build_network
from adml.methods.subject_graph.neighbours import GRID
from adml.models.runtime import limited, seeded
from adml.nn.mffgcn import Branch, View
from adml.nn.training import Stepper
from adml.process import collect_less

SMALL, LARGE, REGIONS = 1292, 12920, 116  # the paper's cohort, ten times that, and its atlas
COUNTS = (10, 20, 40, 80, 160)
PYG_WAYS = {  # whether a branch's graph is a sparse matrix
    "edge lists": lambda branch: False,
    "sparse matrices": lambda branch: True,
    "a matrix for the fixed graph": lambda branch: branch.reach is None,
}


def simulated(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Three classes along one of eight factors that the regions share, plus each region's own noise."""
    rng = np.random.default_rng(0)
    y, factors = rng.integers(3, size=n), rng.standard_normal((n, 8))
    factors[:, 0] += y
    X = factors @ rng.normal(0, 0.35, (8, REGIONS)) + rng.standard_normal((n, REGIONS))
    return ((X - X.mean(0)) / X.std(0)).astype(np.float32), y


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class PyGBranch(nn.Module):
    """The same branch and weights, through GCNConv. A fixed graph is normalised only once."""

    def __init__(self, branch: Branch, sparse: bool) -> None:
        """It is given its graph as a list of edges or, if `sparse`, as a matrix."""
        from torch_geometric.nn import GCNConv

        super().__init__()
        self.branch, self.layers, self.edge_index, self.sparse = branch, nn.ModuleList(), None, sparse
        for layer, bias in zip(branch.layers, branch.biases):
            conv = GCNConv(layer.in_features, layer.out_features, cached=branch.reach is None)
            conv.lin.weight, conv.bias = layer.weight, bias
            self.layers.append(conv)

    def forward(self, view: View, heard: None) -> tuple[Tensor, None]:
        (x, edges, *_), weight = view, None
        if self.edge_index is None:
            self.edge_index = torch.stack([edges.senders, edges.receivers]).long()
        senders, receivers = edge_index = self.edge_index
        if self.branch.reach is not None:
            u = x @ self.branch.metric / self.branch.reach
            gap = u.index_select(0, receivers) - u.index_select(0, senders)
            weight = torch.exp(-gap.square().sum(1) / 2)
        if self.sparse:
            values = x.new_ones(len(senders)) if weight is None else weight
            edge_index, weight = (
                torch.sparse_csr_tensor(edges.offsets.long(), senders, values, edges.shape),
                None,
            )
        for layer in self.layers:
            x = layer(x, edge_index, weight).relu()
        return x, None


def epochs(n: int) -> list[float]:
    """Median seconds of one full-batch step of all three branches: ours, then PyG's in each of `PYG_WAYS`."""
    X, y = simulated(n)
    labels, shape = torch.as_tensor(y), Maps()
    settings = Network(degree=20, root=False, dropout=0.0)
    maps = fit_maps(X, shape.neighbours, shape.dimensions, shape.time, 0) | {"factor": np.float32(1)}
    views = Views(X, maps, settings)
    inputs = views.own()
    ours = build_network(settings, views.shapes(), 3)
    peers = [deepcopy(ours) for _ in PYG_WAYS]
    for theirs, is_sparse in zip(peers, PYG_WAYS.values()):
        theirs.branches = nn.ModuleList(PyGBranch(branch, is_sparse(branch)) for branch in theirs.branches)
        torch.testing.assert_close(ours(inputs).logits, theirs(inputs).logits, atol=1e-4, rtol=1e-4)

    def timer(network: nn.Module) -> Callable[[], float]:
        def loss(_: Tensor) -> Tensor:
            return cross_entropy(network(inputs).logits, labels)

        step = Stepper(list(network.parameters()), loss, settings, replay=False)
        return lambda: seconds(lambda: [step(labels) for _ in range(5)]) / 5

    # Each side runs five epochs in a row, as training does, and then the next has its turn.
    timers = list(map(timer, [ours, *peers]))
    return list(map(median, zip(*([time_it() for time_it in timers] for _ in range(3 + 15_000 // n)))))


def diffusion_maps() -> tuple[float, float]:
    """Seconds for maps with the same kernel and number of coordinates: ours, pyDiffMap's."""
    from pydiffmap.diffusion_map import DiffusionMap

    X, k, maps = simulated(LARGE)[0], Maps().dimensions, {}
    ours, theirs = seconds(lambda: maps.update(fit_maps(X, COUNTS, k, 1, 0))), 0.0
    for count, scale in zip(COUNTS, maps["scales"]):
        # pyDiffMap counts a point among its own neighbours, and divides by four times its epsilon.
        epsilon = scale["epsilon"] * REGIONS / GRID**2 / 4
        peer = DiffusionMap.from_sklearn(alpha=0, k=count + 1, epsilon=epsilon, n_evecs=k)
        theirs += seconds(lambda peer=peer: peer.fit(X.astype(float)))
        # The last eigenvalue can be close to the next, so the leading half is looked for in the whole.
        angle = subspace_angles(scale["coordinates"][:, : k // 2].astype(float), peer.evecs).max()
        assert angle < 0.01, f"At {count} neighbours the maps differ by {angle:.3f} radians."
    return ours, theirs


def unbagged_fit(n: int) -> tuple[float, float]:
    """Seconds, and the whole process's peak memory in GB."""
    model = MFFGCNClassifier(device="cpu").updated({"bagging": {"splits": 1}})
    X, y = simulated(n)
    return seconds(lambda: model.fit(X, y)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main() -> None:
    collect_less()  # for the peers too, which would otherwise lose much of their time to page faults
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        (small_seconds, _), (large_seconds, peak) = fresh.map(unbagged_fit, (SMALL, LARGE))
    print("| simulated subjects, one thread | adml | peer | ratio |\n|---|---|---|---|")
    with limited(1), seeded(0):
        for n in (SMALL, LARGE):
            a, *theirs = epochs(n)
            for way, b in zip(PYG_WAYS, theirs):
                print(
                    f"| epoch, {n:,} | {1e3 * a:.1f} ms | PyG with {way}, {1e3 * b:.1f} ms | {b / a:.1f}x |"
                )
        a, b = diffusion_maps()
    print(f"| five diffusion maps, {LARGE:,} | {a:.1f} s | pyDiffMap {b:.1f} s | {b / a:.1f}x |")
    print(f"| unbagged fit, {SMALL:,} | {small_seconds:.1f} s | | |")
    print(f"| unbagged fit, {LARGE:,} | {large_seconds:.1f} s, peak {peak:.2f} GB | | |")


if __name__ == "__main__":
    main()
