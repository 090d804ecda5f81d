"""Time the commands and the server on simulated tables: python -m benchmarks.commands 1237x300 ..."""

import json
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import requests

from tests.support import server, start

COHORT = ["table.csv", "--label", "dx", "--id", "id"]


def table(n: int, d: int, seed: int = 0) -> pd.DataFrame:
    """Eight latent factors behind measurements, ordinal items and a text column, with 20% blanks."""
    loadings, rng = np.random.default_rng(0).normal(size=(8, d)) * 0.3, np.random.default_rng(seed + 1)
    factors = rng.normal(size=(n, 8))
    values = (factors @ loadings + rng.normal(size=(n, d))).round(4)
    values[:, ::3] = values[:, ::3].round().clip(-2, 2)
    frame = (
        pd.DataFrame(values)
        .add_prefix("v")
        .assign(v0=rng.choice(list("abc"), n))
        .mask(rng.random((n, d)) < 0.2)
    )
    ill = factors[:, 0] + 0.5 * factors[:, 1] * factors[:, 2] + rng.normal(0, 0.6, n) > 0.4
    return pd.concat(
        [frame, pd.DataFrame({"id": [f"s{i}" for i in range(n)], "dx": np.where(ill, "AD", "CN")})], axis=1
    )


def timed(folder: str, *arguments: object) -> tuple[float, float]:
    """Seconds, and the peak memory of the command with its workers, in GB."""
    with Path(folder, "out.txt").open("w") as out:
        began, process, peak = (
            time.perf_counter(),
            start(folder, "adml", *arguments, stdout=out, stderr=out),
            0,
        )
        while True:
            with suppress(psutil.TimeoutExpired):
                assert not process.wait(0.25), Path(folder, "out.txt").read_text()
                return time.perf_counter() - began, peak / 1e9
            with suppress(psutil.NoSuchProcess):
                peak = max(
                    peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True)))
                )


def served_ms(folder: str, version: int, rows: pd.DataFrame) -> float:
    with (
        server(folder, "adml", "serve", f"models:/table-classifier/{version}") as address,
        requests.Session() as http,
    ):
        times = []
        for row in json.loads(rows[:60].to_json(orient="records")):
            began = time.perf_counter()
            http.post(f"{address}/invocations", json={"dataframe_records": [row]}).raise_for_status()
            times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times))


def measure(n: int, d: int) -> dict[str, str]:
    from mlflow import MlflowClient

    with TemporaryDirectory() as folder:
        table(n, d).to_csv(f"{folder}/table.csv", index=False)
        (new := table(10_000, d, seed=1).drop(columns="dx")).to_csv(f"{folder}/new.csv", index=False)
        found = {
            "`--help`": timed(folder, "--help"),
            "`prepare`, new store": timed(folder, "prepare", *COHORT),
        }
        for stage in ("synthesize", "pretrain", "fuse", "mffgcn", "baselines"):
            found[f"`{stage}`"] = timed(folder, stage, *COHORT)
        found["`baselines --models stacked_fusion`"] = timed(
            folder, "baselines", *COHORT, "--models", "stacked_fusion"
        )
        found |= {f"`{stage}`": timed(folder, stage, *COHORT) for stage in ("evaluate", "promote")}
        seconds, peaks = zip(*list(found.values())[1:])
        found["all stages"] = sum(seconds), max(peaks)
        found["`run`, all reused"] = timed(folder, "run", *COHORT)
        found["`sample -n 4000`"] = timed(folder, "sample", "models:/table-generator/1", "-n", 4000)
        versions = MlflowClient(
            f"sqlite:///{folder}/mlflow.db", f"sqlite:///{folder}/mlflow.db"
        ).search_model_versions()
        number = {v.tags["model"]: v.version for v in versions if v.name == "table-classifier"}
        served = {}
        for model in ("graph_fusion", "mffgcn", "stacked_fusion"):
            uri = f"models:/table-classifier/{number[model]}"
            found[f"`predict`, 10,000 rows, {model}"] = timed(folder, "predict", uri, "new.csv")
            served[f"one served row, {model}"] = f"{served_ms(folder, number[model], new):.0f} ms"
    cells = {
        name: f"{s:.{1 if s > 1 else 2}f} s" + f", {gb:.1f} GB" * (s > 1) for name, (s, gb) in found.items()
    }
    return cells | served


def main() -> None:
    sizes = sys.argv[1:] or ["200x70", "1237x300"]
    columns = [measure(*map(int, re.split("[xX]", size))) for size in sizes]
    print(f"| subjects x columns | {' | '.join(sizes)} |\n{'|---' * (len(sizes) + 1)}|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(column[name] for column in columns)} |")


if __name__ == "__main__":
    main()
