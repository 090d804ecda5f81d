"""The encoder's training step at the paper's size, beside PyG's TransformerConv, on one thread or one GPU."""

import time
from collections.abc import Callable
from itertools import permutations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.flop_counter import FlopCounterMode
from torch_geometric.nn import TransformerConv, global_max_pool

from adml.data.studies.atlas import atlas
from adml.methods.graph_fusion import encoders
from adml.models.runtime import limited
from adml.process import collect_less

BATCH = 32
PAPER = encoders.Encoder().updated(
    {"node_identity": False, "layers": 3, "heads": 4, "width": 64, "embedding": 32, "pooling": "max"}
    | {"dropout": 0.3, "batch_size": BATCH, "lr": 2e-3, "weight_decay": 0, "anneal": False}
)


def paper_graphs() -> list[dict]:
    """62 regions with two measures on the DKT atlas, and 170 items in 11 cliques."""
    dkt = atlas("dkt62")
    borders = np.array([[dkt.regions.index.get_loc(region) for region in edge] for edge in dkt.edges]).T
    cliques = [pair for domain in np.array_split(np.arange(170), 11) for pair in permutations(domain, 2)]
    return [
        {"features": np.arange(124).reshape(62, 2), "edges": np.hstack([borders, borders[::-1]])},
        {"features": np.arange(170)[:, None], "edges": np.array(cliques).T},
    ]


class Peer(nn.Module):
    """Equations 1-6 in PyG. The batched graph is built once, so no data loader is timed."""

    def __init__(self, graph: dict) -> None:
        super().__init__()
        n, self.d_in = graph["features"].shape
        edges = torch.from_numpy(np.hstack([graph["edges"], np.tile(np.arange(n), (2, 1))]))
        self.register_buffer("edges", torch.cat([edges + n * i for i in range(BATCH)], dim=1))
        self.register_buffer("batch", torch.arange(BATCH).repeat_interleave(n))
        sizes = [(self.d_in, 64, 4), (64, 64, 4), (64, 32, 1)]
        self.convs = nn.ModuleList(TransformerConv(a, b, heads, root_weight=False) for a, b, heads in sizes)
        self.outs = nn.ModuleList(nn.Linear(b * heads, b) for _, b, heads in sizes)
        self.classify = nn.Linear(32, 2)

    def forward(self, x: Tensor) -> Tensor:
        h = x.view(-1, self.d_in)
        for conv, out in zip(self.convs, self.outs):
            h = nn.functional.dropout(out(conv(h, self.edges)).relu(), 0.3)
        return self.classify(global_max_pool(h, self.batch, BATCH))


def rows(graph: dict, steps: int, device: str) -> tuple[Tensor, Tensor]:
    X = torch.randn(steps * BATCH, graph["features"].size, device=device)
    return X, nn.functional.one_hot((X[:, 0] > 0).long(), 2).float()


def peer(graph: dict, steps: int, precision: str, device: str = "cpu") -> Callable[[], object]:
    model, (X, y) = Peer(graph).to(device), rows(graph, steps, device)
    optimiser = torch.optim.Adam(model.parameters(), 2e-3, fused=True)

    def epoch() -> float:
        for batch in torch.randperm(len(X), device=device).split(BATCH):
            optimiser.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=precision == "bf16"):
                loss = cross_entropy(model(X[batch]), y[batch])
            loss.backward()
            optimiser.step()
        return loss.item()

    return epoch


def ours(
    graph: dict, steps: int, precision: str, device: str = "cpu", epochs: int = 1
) -> Callable[[], object]:
    settings, data = PAPER.updated({"precision": precision, "epochs": epochs}), rows(graph, steps, device)
    network = encoders.network(graph, settings)
    return lambda: encoders.pretrain(network, *data, settings)


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats + 1):  # the first warms up
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def step_ms(make: Callable, steps: int, precision: str) -> list[float]:
    return [1000 * best_seconds(make(graph, steps, precision)) / steps for graph in paper_graphs()]


def main() -> None:
    collect_less()  # for the peers too, which would otherwise lose much of their time to page faults
    print("| training step, batch 32 | 62 nodes, ms | 170 nodes, ms | together | against PyG fp32 |")
    print("|---|---|---|---|---|")
    with limited(1):
        times = {
            f"{name}, {precision}": step_ms(make, steps, precision)
            for name, make, steps in (("PyG", peer, 4), ("adml", ours, 40))
            for precision in ("fp32", "bf16")
        }
        square = torch.randn(1024, 1024)
        peak = 2 * 1024**3 / best_seconds(lambda: square @ square, 10)
        with FlopCounterMode(display=False) as counter:
            for graph in paper_graphs():
                ours(graph, 1, "fp32")()
    for name, (a, b) in times.items():
        print(f"| {name} | {a:.1f} | {b:.1f} | {a + b:.1f} | {sum(times['PyG, fp32']) / (a + b):.1f}x |")
    reached = counter.get_total_flops() / sum(times["adml, fp32"]) * 1000
    print(f"\nfp32: {reached / 1e9:.0f} GFLOP/s, {reached / peak:.0%} of a large matmul's {peak / 1e9:.0f}.")


if __name__ == "__main__":
    main()
