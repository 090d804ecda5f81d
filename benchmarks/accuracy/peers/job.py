"""What every peer's script does: JOB.json OUT.json. It must run where adml is not installed."""

import json
import os
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import psutil


def cpu_seconds() -> float:
    """Of this process and its children, whether they have ended or not."""
    ended = os.times()
    running = sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))
    return time.process_time() + ended.children_user + ended.children_system + running


def warm_up_table() -> tuple[pd.DataFrame, np.ndarray]:
    """A few made-up rows. A fit on them pays for the imports that a library puts off until its first fit."""
    y = np.arange(40) % 2
    X = pd.DataFrame(np.random.default_rng(0).normal(y[:, None], size=(40, 4)), columns=list("abcd"))
    return X.assign(text=np.where(X["a"] > 0.5, "high", "low")), y


def run(fit_predict: Callable[..., np.ndarray], warm_up: Callable[[dict], dict] = dict) -> None:
    """Write each row's probabilities from the fold that tests it, and the CPU seconds of all folds.

    `fit_predict(X, y, X_test, settings)` gives (rows, classes). `warm_up` makes settings for a quick fit.
    """
    warnings.simplefilter("ignore")
    job = json.loads(Path(sys.argv[1]).read_text())
    X, y = warm_up_table()
    fit_predict(X, y, X, warm_up(job["settings"]))

    X, y, fold = pd.DataFrame(job["X"]), np.array(job["y"]), np.array(job["fold"])
    p, start = np.zeros((len(y), y.max() + 1)), cpu_seconds()
    for test in (fold == index for index in np.unique(fold)):
        p[test] = fit_predict(X[~test], y[~test], X[test], job["settings"])
    seconds = cpu_seconds() - start
    Path(sys.argv[2]).write_text(json.dumps({"p": p.tolist(), "seconds": seconds}))
