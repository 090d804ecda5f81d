"""Time the commands, the server and Python on simulated tables: python -m benchmarks.commands 1237x300 ..."""

import json
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import requests

from tests.support import ROOT, finish, server, start

COHORT = ["table.csv", "--label", "dx", "--id", "id"]
STAGES = (
    *("synthesize", "pretrain", "fuse", "mffgcn", "baselines", "baselines --models stacked_fusion"),
    *("promote", "evaluate"),
)
SHORT_STUDY = "--models mffgcn --trials 2 --folds 2 --set bagging.splits=1"

Timings = dict[str, tuple[float, float]]  # seconds, and GB where they were measured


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
        [frame, pd.DataFrame({"id": [f"s{seed}-{i}" for i in range(n)], "dx": np.where(ill, "AD", "CN")})],
        axis=1,
    )


def timed(folder: str, *arguments: object, program: str = "adml") -> tuple[float, float]:
    """Seconds, and the peak memory of the command with its workers, in GB. Shared pages count once."""
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.5):
            with suppress(psutil.Error):
                family = (process, *process.children(recursive=True))
                peak = max(peak, sum(member.memory_full_info().pss for member in family))

    with Path(folder, "out.txt").open("w") as out:
        began, process = time.perf_counter(), start(folder, program, *arguments, stdout=out, stderr=out)
        threading.Thread(target=watch, daemon=True).start()
        process.communicate()
        seconds = time.perf_counter() - began
        done.set()
    assert not process.returncode, Path(folder, "out.txt").read_text()
    return seconds, peak / 1e9


def served_seconds(folder: str, uri: str, rows: pd.DataFrame, path: str) -> float:
    with server(folder, "adml", "serve", uri) as address, requests.Session() as http:
        times = []
        for row in json.loads(rows.to_json(orient="records")):
            began = time.perf_counter()
            http.post(f"{address}/{path}", json={"dataframe_records": [row]}).raise_for_status()
            times.append(time.perf_counter() - began)
    return float(np.median(times))


def stages(folder: str) -> Timings:
    found = {"`prepare`, new store": timed(folder, "prepare", *COHORT)}
    for stage in STAGES:
        name, *options = stage.split()
        found[f"`{stage}`"] = timed(folder, name, *COHORT, *options)
    seconds, peaks = zip(*found.values())
    found["all stages"] = sum(seconds), max(peaks)
    found["`run`, all reused"] = timed(folder, "run", *COHORT)
    given = ["-P", "cohort=table.csv", "-P", "label=dx", "-P", "id=id", "--env-manager", "local"]
    found["`mlflow run`, all reused"] = timed(folder, "run", ROOT, *given, program="mlflow")
    return found


def models(folder: str, new: pd.DataFrame) -> Timings:
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{folder}/mlflow.db", f"sqlite:///{folder}/mlflow.db")
    for version in client.search_model_versions("name = 'table-classifier'"):
        client.set_registered_model_alias(version.name, version.tags["model"], version.version)
    found = {"`sample -n 4000`": timed(folder, "sample", "models:/table-generator/1", "-n", 4000)}
    uris = {name: f"models:/table-classifier@{name}" for name in ("graph_fusion", "mffgcn", "stacked_fusion")}
    for name, uri in uris.items():
        found[f"`predict`, 10,000 rows, {name}"] = timed(folder, "predict", uri, "new.csv")
    for name, uri in uris.items():
        found[f"one served row, {name}"] = served_seconds(folder, uri, new[:60], "invocations"), 0
        found[f"one row explained, {name}"] = served_seconds(folder, uri, new[:5], "explain"), 0
    outside = "outside.csv", *COHORT[1:], "--model", uris["graph_fusion"]
    return found | {"`evaluate --model`, 1,000 rows": timed(folder, "evaluate", *outside)}


def tools(folder: str) -> Timings:
    found = {
        "`--help`": timed(folder, "--help"),
        "`init`": timed(folder, "init", *COHORT),
        "`doctor`": timed(folder, "doctor"),
    }
    began = time.perf_counter()
    with server(folder, "adml", "ui", "--no-browser", health="health"):
        found["`ui`, until it answers"] = time.perf_counter() - began, 0
    return found | {"`tune`, a short study": timed(folder, "tune", *COHORT, *SHORT_STUDY.split())}


def measure(n: int, d: int) -> Timings:
    with TemporaryDirectory() as folder:
        table(n, d).to_csv(f"{folder}/table.csv", index=False)
        (new := table(10_000, d, seed=1))[:1000].to_csv(f"{folder}/outside.csv", index=False)
        (new := new.drop(columns="dx")).to_csv(f"{folder}/new.csv", index=False)
        found = stages(folder) | models(folder, new) | tools(folder)
        calls = json.loads(finish(folder, sys.executable, Path(__file__).with_name("python_calls.py")))
        return found | {name: (seconds, 0) for name, seconds in calls.items()}


def cell(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if seconds < 0.95 else f"{seconds:.{0 if seconds > 99 else 1}f} s"


def main() -> None:
    sizes, columns = sys.argv[1:] or ["200x70", "1237x300"], []
    for size in sizes:
        columns.append(measure(*map(int, size.lower().split("x"))))
        print(size, json.dumps(columns[-1]), file=sys.stderr, flush=True)  # a large size takes long
    print(f"| subjects x columns | {' | '.join(sizes)} |\n{'|---' * (len(sizes) + 1)}|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(cell(column[name][0]) for column in columns)} |")
    peaks = (max(gb for _, gb in column.values()) for column in columns)
    print(f"| peak memory of any command | {' | '.join(f'{gb:.1f} GB' for gb in peaks)} |")


if __name__ == "__main__":
    main()
