"""Which rows get no probability, and what every row's answer has to be read with."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from adml.data.plausible import CODES
from adml.data.recipe import BLANKED, OFF_SCALE
from adml.models.base import Classifier
from adml.models.preprocessing.preprocessor import Preprocessor

MANY, FEWEST_FOR_MANY = 1 / 3, 4  # unusual values in one modality: their share, and their number
NAMED = 5  # columns in one warning
LITTLE = 0.8  # of the information: with less, the warning says how few values there are


class Screened(NamedTuple):
    raw: np.ndarray
    answered: np.ndarray  # (rows,)
    warnings: list[list[str]]


def screen(model: Classifier, rows: pd.DataFrame) -> Screened:
    preprocessor, ranges = model.preprocessor_, model.preprocessor_.ranges
    written = preprocessor.as_written(rows)
    raw, wild = preprocessor.settled(rows, written)
    coded = wild & np.isin(written, CODES) if wild.any() else wild.copy()
    coded |= ranges.stands_for_blank(raw)
    raw[coded] = np.nan
    unusual = ranges.unusual(raw)
    mistaken = ranges.other_unit(raw) | (wild & ~coded) | _mostly_unusual(preprocessor, raw, unusual)
    by_recipe, off_scale = (_listed(rows, marker) for marker in (BLANKED, OFF_SCALE))
    known, answered = ~np.isnan(raw).all(1), model.predictor.answers(raw)
    warnings: list[list[str]] = [[] if row else ["no known value"] for row in known]
    for i in np.flatnonzero(known & ~answered):
        warnings[i].append("no probability, since this model cannot do without what is missing")
    names, inputs = np.array(preprocessor.columns, dtype=object), set(preprocessor.inputs)
    for i in np.flatnonzero((coded | unusual | mistaken).any(1) | np.array(list(map(bool, by_recipe)), bool)):
        refused = [*names[mistaken[i]], *(name for name in off_scale[i] if name in inputs)]
        blanked = [name for name in (*by_recipe[i], *names[coded[i]]) if name not in refused]
        by_cause = {
            "no probability, since the unit or scale is not training's": refused,
            "impossible, read as blank": blanked,
            "far outside the training range": list(names[unusual[i] & ~mistaken[i]]),
        }
        warnings[i] += [f"{cause}: {_some(columns)}" for cause, columns in by_cause.items() if columns]
        answered[i] &= not refused
    for column, unseen in preprocessor.unseen(rows, raw).items():
        for i in np.flatnonzero(unseen):
            warnings[i].append(f"value not seen in training: {column}")
    return Screened(raw, answered, warnings)


def with_gaps(preprocessor: Preprocessor, screened: Screened, kept: np.ndarray) -> list[str]:
    """Each row's warnings as one text, with what it lacks. `kept` is an `Estimate`'s."""
    known, has = ~np.isnan(screened.raw), preprocessor.modalities_in(screened.raw)
    names, warnings = (
        np.array([m.name for m in preprocessor.layout.modalities]),
        list(map(list, screened.warnings)),
    )
    for i in np.flatnonzero(
        known.any(1) & ~known.all(1) & ((kept < LITTLE) | ~has.all(1) | (known.mean(1) < 0.5))
    ):
        lacks = f"lacks {_some(names[~has[i]].tolist())}, and " * (not has[i].all())
        warnings[i].append(f"{lacks}rests on {known[i].sum():,} of {known.shape[1]:,} values")
    return ["; ".join(row) for row in warnings]


def _mostly_unusual(preprocessor: Preprocessor, raw: np.ndarray, unusual: np.ndarray) -> np.ndarray:
    """A modality that is on another scale may have no single value that proves it."""
    if not unusual.any():
        return unusual
    member = np.eye(len(preprocessor.layout.modalities), dtype=np.float32)[preprocessor.modality_of]
    count, known = unusual @ member, ~np.isnan(raw) @ member
    return unusual & ((count >= FEWEST_FOR_MANY) & (count > MANY * known))[:, preprocessor.modality_of]


def _listed(rows: pd.DataFrame, marker: str) -> list[list[str]]:
    return [names.split(", ") if names else [] for names in rows.get(marker, [""] * len(rows))]


def _some(names: list[str]) -> str:
    return ", ".join(names[:NAMED]) + f" and {len(names) - NAMED:,} more" * (len(names) > NAMED)
