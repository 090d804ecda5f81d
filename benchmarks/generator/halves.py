"""A real table in two halves, and what each generator makes of the first."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
import pooch
from sklearn.model_selection import train_test_split

from adml import TabularDiffusion
from adml.models.keys import digest
from benchmarks.generator import peers

FEW_VALUES = 5  # a column with no more is given to the peers as categories
SAMPLES = 3  # that a peer makes, times the number of held-out rows


class Made(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    seconds: float  # of CPU time, to fit and to sample


@dataclass(frozen=True)
class Halves:
    """Complete matrices, with categories as codes."""

    train: np.ndarray
    held_out: np.ndarray
    y_train: np.ndarray
    y_held_out: np.ndarray
    is_text: np.ndarray
    seed: int

    @classmethod
    def of(cls, path: Path, seed: int) -> "Halves":
        """A CSV file with a `label` or an `event`. Each person's first row counts.

        Blanks are filled once, with the training half's median, so that all generators get the same rows.
        """
        frame = pd.read_csv(path).drop_duplicates("id").drop(columns=["id", "fold"], errors="ignore")
        y = pd.factorize(frame.pop("label" if "label" in frame else "event"), sort=True)[0]
        text = frame.select_dtypes(exclude="number")
        codes = {
            name: column.astype("category").cat.codes.replace(-1, np.nan) for name, column in text.items()
        }
        x = frame.assign(**codes).to_numpy(float)
        train, held_out, *labels = train_test_split(x, y, test_size=0.5, stratify=y, random_state=seed)
        fill = np.nanquantile(train, 0.5, axis=0, method="nearest")
        train, held_out = (np.where(np.isnan(half), fill, half) for half in (train, held_out))
        return cls(train, held_out, *labels, frame.columns.isin(text.columns), seed)

    def ours(self, **settings) -> tuple[Made, Made]:
        """As many rows as were held out: asked for as such, and picked from twenty times as many."""
        frame, n = pd.DataFrame(self.train).add_prefix("c"), len(self.held_out)
        frame = frame.astype(dict.fromkeys(frame.columns[self.is_text], "category"))

        def sample(count: int) -> tuple[np.ndarray, np.ndarray]:
            rows, y = model.sample(count, classes="cohort")
            # A column that adml leaves out is judged as the constant that most people have.
            made = rows.reindex(columns=frame.columns).to_numpy(float)
            return np.where(np.isnan(made), np.median(self.train, axis=0), made), y

        start = time.process_time()
        model = TabularDiffusion(device="cpu", random_state=self.seed).updated({"generator": settings})
        model.fit(frame, self.y_train)
        asked = Made(*sample(n), time.process_time() - start)
        (x, y), some = sample(20 * n), np.random.default_rng(self.seed).permutation(20 * n)[:n]
        return asked, Made(x[some], y[some], np.nan)

    def peer(self, name: str, python: str) -> Made:
        """Kept in the user's cache folder, under a hash of the rows and of the peers' code."""
        few = np.array([len(np.unique(column)) <= FEW_VALUES for column in self.train.T])
        given = {"x": self.train, "y": self.y_train, "categorical": self.is_text | few}
        given |= {"n": SAMPLES * len(self.held_out), "seed": self.seed}
        kept = pooch.os_cache("adml") / f"peer-{digest(name, given, Path(peers.__file__).read_text())}.npz"
        if not kept.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory() as folder:
                np.savez(rows := Path(folder, "rows.npz"), **given)
                command = [python, "-W", "ignore", peers.__file__, name, rows, kept]
                subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
        made = np.load(kept)
        return Made(made["x"], made["y"], float(made["seconds"]))
