"""Hashes by which this machine knows a model's training rows again, even if their files are gone.

A hash tells whoever has a person's record that it was used. So these stay in the user's own cache folder, and
never go to the store or into a model.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pooch

from adml.data.reading.cells import key
from adml.data.splits import chance_of
from adml.models.keys import digest
from adml.serving.classifier import ServedClassifier

COINCIDENCE = 1e-8


def remember(model: ServedClassifier, rows: pd.DataFrame) -> None:
    """Only rows that no stranger's would equal. Coarse ones prove nothing, and could be found by trying."""
    cells, file = comparable_cells(model, rows), _file(model)
    with suppress(OSError):  # without them, the training files are still compared
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.write_bytes(np.sort(row_hashes(cells[chance_of(cells) < COINCIDENCE])).tobytes())


def recognised(model: ServedClassifier, rows: pd.DataFrame) -> np.ndarray:
    """Which of these rows it was trained on, as far as hashes tell. A model of format 1 has its own."""
    known = (
        np.fromfile(file, "<i8") if (file := _file(model)).is_file() else model.stored.get("fingerprints", ())
    )
    return np.isin(row_hashes(comparable_cells(model, rows)), known)


def comparable_cells(model: ServedClassifier, rows: pd.DataFrame) -> np.ndarray:
    """Blind to the order of columns and to rounding in files."""
    order = np.argsort([key(column) for column in model.preprocessor.columns])
    cells = np.nan_to_num(model.preprocessor.as_written(rows)[:, order], nan=np.pi)
    return cells.astype("<f4", order="C") + np.float32(0)


def row_hashes(cells: np.ndarray) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.sha256(row.tobytes()).digest()[:8] for row in cells), "<i8")


def _file(model: ServedClassifier) -> Path:
    table = model.preprocessor
    name = digest(model.stored["cohort"]["digest"], table.columns, table.categories, model.model.takes_extra)
    return pooch.os_cache("adml") / "trained-on" / name
