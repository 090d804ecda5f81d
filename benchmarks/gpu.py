"""Check and time the GPU path, and run a short study of each part there: python -m benchmarks.gpu"""

import json
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

import torch

from benchmarks.encoder_speed import best_seconds, ours, paper_graphs, peer
from tests.support import finish

FOLDS, EPOCHS, STEPS = 5, 100, 125  # 4,000 samples in batches of 32
STUDIES = {
    "DDPM": ["--generator"],
    "encoders": ["--set", "spaces.graph_fusion.generator=null", "--set", "spaces.graph_fusion.head=null"],
    "neighbour counts": ["--models", "mffgcn", "--set", "spaces.mffgcn.network=null"],
}


def main(device: str = "cuda", epochs: int = EPOCHS, steps: int = STEPS) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("torch finds no GPU.")
    subprocess.run([sys.executable, "-m", "pytest", "-q", "tests/nn"], check=True)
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
