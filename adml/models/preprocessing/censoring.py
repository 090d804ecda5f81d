"""Blanks that stand for low or high values, as below an assay's limit or for a test that was too hard.

No label is used. A column is predicted from the others, and its blank rows are compared with its known ones.
"""

import numpy as np

OFTEN, FEWEST = 0.1, 10  # the share and the number of blanks from which a column is looked at
CLEAR = 3.5  # standard errors between the blank and the known rows
FARTHEST = 3.0  # standard deviations
BELOW_LIMIT = (
    -2.0
)  # about where the blanks of a normal column lie, in standard deviations of its known values
MOST_ROWS, BLOCK = 2000, 512  # that are looked at; columns at a time


def blank_shifts(z: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """How far each feature's blanks lie from its mean, in standard deviations; 0 unless that is clear.

    z: (people, features), standardised, with blanks. asked: the cells whose modality the person has.
    """
    z, asked = (cells[:: -(-len(z) // MOST_ROWS)] for cells in (z, asked))
    known, blank, shifts = ~np.isnan(z), np.isnan(z) & asked, np.zeros(z.shape[1])
    enough = (blank.sum(0) >= np.maximum(FEWEST, OFTEN * asked.sum(0))) & (known.sum(0) >= FEWEST)
    if not len(often := np.flatnonzero(enough)):
        return shifts
    x, blocks = np.nan_to_num(z).astype(np.float32), np.array_split(often, len(often) // BLOCK + 1)
    shift, score = np.hstack([_compared(x, block, known[:, block], blank[:, block]) for block in blocks])
    # An assay's columns may show together what none shows alone. Those with the same blanks count as one.
    alike = np.abs(np.corrcoef(blank[:, often[:: len(blocks)]].T)).mean()
    all_low = score.mean() < -CLEAR * np.sqrt(alike)
    shifts[often] = np.where(np.abs(score) > CLEAR, shift, BELOW_LIMIT * all_low)
    return shifts


def _compared(x: np.ndarray, columns: np.ndarray, known: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """(2, columns): the blank rows' shift, and how many standard errors that is."""
    weights = x.T @ (own := x[:, columns])
    weights[columns, np.arange(len(columns))] = 0
    predicted = (x @ weights).astype(float)
    gap = predicted.mean(0, where=blank) - predicted.mean(0, where=known)
    error = np.sqrt(sum(predicted.var(0, where=rows) / rows.sum(0) for rows in (known, blank)))
    slope = (predicted * own).sum(0) / np.square(own).sum(0).clip(1e-9)
    return np.stack([(gap / slope.clip(1e-9)).clip(-FARTHEST, FARTHEST), gap / error.clip(1e-9)])
