"""Blanks that stand for values below an assay's limit, as in a proteome from mass spectrometry.

No label is used. A column is predicted from the others, and its blank rows are compared with its known ones.
That alone could also mean that the test was done for the ill or at one site, so a whole panel must show it.
"""

import numpy as np

BELOW_LIMIT = -2.0  # about where a normal column's blanks lie, in standard deviations of its known values
OFTEN, FEWEST = 0.1, 10  # the share and the number of blanks from which a column is looked at
SMALLEST_PANEL = 5  # of such columns
CLEAR, LIKELY = 3.5, 1.65  # standard errors, for a panel and for one of its columns
TOGETHER = 0.7  # the mean correlation of blanks from which they are one skipped batch of tests
MOST_ROWS, BLOCK = 2000, 512  # that are looked at; columns at a time


def below_limit(z: np.ndarray) -> np.ndarray:
    """Which features' blanks are low values. z: one modality's assays, standardised, (people, features)."""
    z, low = z[:: len(z) // MOST_ROWS + 1], np.zeros(z.shape[1], bool)
    blank = np.isnan(z)
    enough = (blank.sum(0) >= max(FEWEST, OFTEN * len(z))) & ((~blank).sum(0) >= FEWEST)
    if len(often := np.flatnonzero(enough)) < SMALLEST_PANEL:
        return low
    x, blocks = np.nan_to_num(z).astype(np.float32), np.array_split(often, len(often) // BLOCK + 1)
    gaps = np.concatenate([_gaps(x, block, blank[:, block]) for block in blocks])
    # The more alike their blanks, the less the columns add to each other's evidence.
    alike = np.abs(np.corrcoef(blank[:, often[:: len(blocks)]].T)).mean()
    if alike < TOGETHER and np.median(gaps) < -CLEAR * np.sqrt(alike):
        low[often] = gaps < -LIKELY
    return low


def _gaps(x: np.ndarray, columns: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """For each of these columns, its blank rows' mean prediction less its known ones', in standard errors."""
    weights = x.T @ x[:, columns]
    weights[columns, np.arange(len(columns))] = 0
    predicted = (x @ weights).astype(float)
    gap = predicted.mean(0, where=blank) - predicted.mean(0, where=~blank)
    return gap / np.sqrt(sum(predicted.var(0, where=rows) / rows.sum(0) for rows in (blank, ~blank))).clip(
        1e-9
    )
