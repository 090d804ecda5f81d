"""Hashes by which a model knows its training rows again, without holding them."""

import hashlib

import numpy as np
import pandas as pd

from adml.data.reading.cells import key
from adml.data.splits import chance_of
from adml.models.preprocessing.preprocessor import Preprocessor

COINCIDENCE = 1e-8


def fingerprints(preprocessor: Preprocessor, rows: pd.DataFrame) -> np.ndarray:
    """Hashes of the training rows that no stranger's would equal. Those of coarse rows prove nothing,
    and could be read back by trying every row."""
    cells = comparable_cells(preprocessor, rows)
    return np.sort(row_hashes(cells[chance_of(cells) < COINCIDENCE]))


def comparable_cells(preprocessor: Preprocessor, rows: pd.DataFrame) -> np.ndarray:
    """Blind to the order of columns and to rounding in files."""
    order = np.argsort([key(column) for column in preprocessor.columns])
    return np.nan_to_num(preprocessor.as_written(rows)[:, order], nan=np.pi).astype(
        "<f4", order="C"
    ) + np.float32(0)


def row_hashes(cells: np.ndarray) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.sha256(row.tobytes()).digest()[:8] for row in cells), "<i8")
