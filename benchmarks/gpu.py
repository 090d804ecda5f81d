"""Check and time the GPU path, and run a short study of each part there: python -m benchmarks.gpu"""

import json
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

import torch

from adml.methods.catalog import create
from benchmarks.commands import table
from benchmarks.encoder_speed import best_seconds, ours, paper_graphs, peer
from tests.support import finish

FOLDS, EPOCHS, STEPS = 5, 100, 125  # 4,000 samples in batches of 32
STUDIES = {
    "DDPM": ["--generator"],
    "encoders": ["--set", "spaces.graph_fusion.generator=null", "--set", "spaces.graph_fusion.head=null"],
    "neighbour counts": ["--models", "mffgcn", "--set", "spaces.mffgcn.network=null"],
}


def fit_seconds(method: str, n: int, device: str) -> float:
    """Of one member on a simulated table of 300 columns."""
    frame, start = table(n, 300), time.perf_counter()
    create(method, {"device": device, "bagging": {"splits": 1}}).fit(
        frame.drop(columns=["id", "dx"]), frame["dx"]
    )
    return time.perf_counter() - start


def main(device: str = "cuda", epochs: int = EPOCHS, steps: int = STEPS) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("torch finds no GPU.")
    subprocess.run([sys.executable, "-m", "pytest", "-q", "tests/nn"], check=True)
    for method in ("graph_fusion", "mffgcn", "early_fusion"):
        fit_seconds(method, 100, device)  # to warm up
        for n in (200, 12370):
            on_cpu, on_gpu = (fit_seconds(method, n, where) for where in ("cpu", device))
            print(
                f"{method}, {n:,} subjects: {on_cpu:.1f} s on the CPU, {on_gpu:.1f} s on the GPU.", flush=True
            )
    start = time.perf_counter()
    for graph in paper_graphs() * FOLDS:
        ours(graph, steps, "fp32", device, epochs)()
    seconds = time.perf_counter() - start
    theirs = (
        FOLDS
        * epochs
        * sum(best_seconds(peer("PyG", graph, steps, "fp32", device)) for graph in paper_graphs())
    )
    print(
        f"The paper's pretraining: {seconds:.0f} s. PyG, scaled up from one epoch: {theirs:.0f} s.",
        flush=True,
    )
    for name, options in STUDIES.items():
        with TemporaryDirectory() as folder:
            short = "--trials", 3, "--folds", 2, "--set", "bagging.splits=1", "--device", device, "--json"
            start, found = time.perf_counter(), json.loads(finish(folder, "adml", "tune", *short, *options))
            print(f"Study of the {name}: {time.perf_counter() - start:.0f} s, for {min(found['models'])}.")


if __name__ == "__main__":
    main()
