"""The encoder's training step at the paper's size, beside two usual ways to write it, on one thread."""

import time
from collections.abc import Callable
from functools import partial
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
LAYERS = [(64, 4), (64, 4), (32, 1)]  # the width and the heads of each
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


class InPyG(nn.Module):
    """Equations 1-6 by TransformerConv. The batched graph is built once, so no data loader is timed."""

    def __init__(self, graph: dict) -> None:
        super().__init__()
        n, self.d_in = graph["features"].shape
        edges = torch.from_numpy(np.hstack([graph["edges"], np.tile(np.arange(n), (2, 1))]))
        self.register_buffer("edges", torch.cat([edges + n * i for i in range(BATCH)], dim=1))
        self.register_buffer("batch", torch.arange(BATCH).repeat_interleave(n))
        sizes = zip([self.d_in, 64, 64], LAYERS)
        self.convs = nn.ModuleList(TransformerConv(a, b, heads, root_weight=False) for a, (b, heads) in sizes)
        self.outs = nn.ModuleList(nn.Linear(b * heads, b) for b, heads in LAYERS)
        self.classify = nn.Linear(32, 2)

    def forward(self, x: Tensor) -> Tensor:
        h = x.view(-1, self.d_in)
        for conv, out in zip(self.convs, self.outs):
            h = nn.functional.dropout(out(conv(h, self.edges)).relu(), 0.3)
        return self.classify(global_max_pool(h, self.batch, BATCH))


class DenseAttention(nn.Module):
    """Equations 1-6 by torch's fused attention over all nodes, with the graph as its mask."""

    def __init__(self, graph: dict) -> None:
        super().__init__()
        n, self.d_in = graph["features"].shape
        self.register_buffer("mask", torch.eye(n, dtype=torch.bool))
        self.mask[graph["edges"][1], graph["edges"][0]] = True
        sizes = zip([self.d_in, 64, 64], LAYERS)
        self.ins = nn.ModuleList(nn.Linear(a, 3 * b * heads) for a, (b, heads) in sizes)
        self.outs = nn.ModuleList(nn.Linear(b * heads, b) for b, heads in LAYERS)
        self.classify = nn.Linear(32, 2)

    def forward(self, x: Tensor) -> Tensor:
        h = x.view(BATCH, -1, self.d_in)
        for project, out, (d, heads) in zip(self.ins, self.outs, LAYERS):
            q, k, v = project(h).view(BATCH, -1, 3, heads, d).permute(2, 0, 3, 1, 4)
            mixed = nn.functional.scaled_dot_product_attention(q, k, v, self.mask)
            h = nn.functional.dropout(out(mixed.transpose(1, 2).flatten(2)).relu(), 0.3)
        return self.classify(h.amax(1))


PEERS = {"PyG": InPyG, "dense attention": DenseAttention}


def rows(graph: dict, steps: int, device: str) -> tuple[Tensor, Tensor]:
    X = torch.randn(steps * BATCH, graph["features"].size, device=device)
    return X, nn.functional.one_hot((X[:, 0] > 0).long(), 2).float()


def peer(name: str, graph: dict, steps: int, precision: str, device: str = "cpu") -> Callable[[], object]:
    model, (X, y) = PEERS[name](graph).to(device), rows(graph, steps, device)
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
    print("| training step, batch 32 | atlas, ms | cliques, ms | adml's lead: atlas | cliques |")
    print("|---|---|---|---|---|")
    with limited(1):
        own = {precision: step_ms(ours, 40, precision) for precision in ("fp32", "bf16")}
        for precision, (atlas_ms, cliques_ms) in own.items():
            print(f"| adml, {precision} | {atlas_ms:.1f} | {cliques_ms:.1f} | | |")
            for name in PEERS:
                a, b = step_ms(partial(peer, name), 4, precision)
                leads = f"{a / atlas_ms:.1f}x | {b / cliques_ms:.1f}x"
                print(f"| {name}, {precision} | {a:.1f} | {b:.1f} | {leads} |")
        square = torch.randn(1024, 1024)
        peak = 2 * 1024**3 / best_seconds(lambda: square @ square, 10)
        with FlopCounterMode(display=False) as counter:
            ours(paper_graphs()[0], 1, "fp32")()
    floor = 1000 * counter.get_total_flops() / peak
    print(f"\nAt a large matmul's {peak / 1e9:.0f} GFLOP/s, the atlas step's products take {floor:.1f} ms.")


if __name__ == "__main__":
    main()
