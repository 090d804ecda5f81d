"""Frames that pandas may have parsed from CSV, as stock MLflow does: undo what can be, and doubt the rest."""

import re

import numpy as np
import pandas as pd

from adml.data.reading.cells import fold, key, spelling, words
from adml.data.reading.numbers import parse, written
from adml.data.recipe import Recipe
from adml.errors import UserError
from adml.models.preprocessing.preprocessor import Preprocessor

Doubts = list[tuple[np.ndarray, str]]  # which rows, and the warning for them

_PANDAS_BLANKS = ("None", "NA", "N/A", "n/a", "NULL", "null")


def _misfits(frame: pd.DataFrame, recipe: Recipe, preprocessor: Preprocessor) -> int:
    """How many cells are unlike what training had in their columns."""
    names, count = {key(name): name for name in (*recipe.numbers, *recipe.texts)}, 0
    for title, cells in frame.iloc[:50].items():
        name, numbers = names.get(key(title)), parse(cells).numbers
        if name in recipe.ends:
            count += ((numbers < recipe.ends[name][0]) | (numbers > recipe.ends[name][1])).sum()
        elif name in preprocessor.categories:
            known = {*map(fold, preprocessor.categories[name]), *recipe.categories.get(name, ())}
            count += sum(fold(word) not in known for word in words(cells.tolist()) if word)
        elif key(title) in (key(each.id or "id") for each in recipe.source.tables):
            count += (numbers[np.isfinite(numbers)] % 1 != 0).sum()
    return int(count)


def _unshifted(
    frame: pd.DataFrame, recipe: Recipe, preprocessor: Preprocessor
) -> tuple[pd.DataFrame, Doubts]:
    """Where rows end in a separator, pandas takes the first cells for an index, and moves the rest left."""
    n = frame.index.nlevels
    if any(frame.index.names) or n >= frame.shape[1] or frame.iloc[:, -n:].notna().any(axis=None):
        return frame, []
    moved = pd.concat([frame.index.to_frame(index=False), frame.iloc[:, :-n].reset_index(drop=True)], axis=1)
    moved = moved.set_axis(frame.columns, axis=1)
    gain = _misfits(frame, recipe, preprocessor) - _misfits(moved, recipe, preprocessor)
    counted = frame.index.equals(pd.RangeIndex(len(frame)))  # as any frame's is, but also a column 0, 1, 2
    if gain > (len(frame.iloc[:50]) if counted else 0):
        return moved, []
    doubt = "the columns may have shifted, if these rows were CSV lines that end in a separator"
    return frame, [(np.ones(len(frame), dtype=bool), doubt)] if gain > 0 or (
        gain == 0 and not counted
    ) else []


def _without_repeats(frame: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """pandas keeps a repeated header as a row, and calls a repeated column 'age.1'."""
    known = set(map(key, [*recipe.numbers, *recipe.texts]))
    for title in frame.columns.tolist():
        first = re.sub(r"\.\d+$", "", title)
        repeated = first != title and first in frame and key(first) in known and key(title) not in known
        if repeated and not frame[first].equals(frame[title]):
            raise UserError(f"There are two columns named '{first}', or one and '{title}'. Keep one.")
    titles = frame.iloc[:, 0].astype("str").str.strip("\ufeff ").str.casefold() == fold(frame.columns[0])
    header = [key(re.sub(r"\.\d+$", "", title)) for title in frame.columns] if titles.any() else []
    rows = [
        row
        for row in np.flatnonzero(titles)
        if [key(re.sub(r"\.\d+$", "", str(c))) for c in frame.iloc[row]] == header
    ]
    return frame.iloc[np.delete(np.arange(len(frame)), rows)] if rows else frame


def _doubts(cells: pd.Series, name: str, recipe: Recipe, preprocessor: Preprocessor) -> Doubts:
    doubts: Doubts = []
    categories = preprocessor.categories.get(name, [])
    meanings = {fold(word): word for word in categories} | recipe.values.get(name, {})
    meanings |= {typed: word or "" for typed, word in recipe.categories.get(name, {}).items()}
    if lost := [word for word in _PANDAS_BLANKS if meanings.get(word.casefold())]:
        blank = np.array([cell is not None and not spelling(cell) for cell in cells.tolist()])
        doubts.append((blank, f"read as blank, but '{lost[0]}' in CSV also arrives so: {name}"))
    if cells.dtype.kind not in "if":
        return doubts
    numbers = cells.to_numpy(dtype=float, na_value=np.nan)
    values = [written(word).number for word in categories]
    if twins := [value for value in values if np.isfinite(value) and values.count(value) > 1]:
        doubts.append((np.isin(numbers, twins), f"several categories are this number: {name}"))
    if name in recipe.commas and name in recipe.ends and cells.dtype.kind == "f":
        low, high = recipe.ends[name]
        thousands = (np.abs(numbers) >= 1) & (numbers.round(3) == numbers) & (1000 * numbers <= 2 * high)
        if (thousands & (numbers >= 0) & (numbers < low / 2)).any():
            raise UserError(
                f"Column '{name}' had thousands such as 3.600 in training, which a CSV parser reads as 3.6. "
                "Send its numbers without separators."
            )
        doubts.append((thousands & (numbers % 1 != 0), f"a point may have marked thousands: {name}"))
    return doubts


def repaired(frame: pd.DataFrame, recipe: Recipe, preprocessor: Preprocessor) -> tuple[pd.DataFrame, Doubts]:
    frame, doubts = _unshifted(frame, recipe, preprocessor)
    frame = _without_repeats(frame, recipe) if not doubts and frame.shape[1] else frame
    fragile = {key(name): name for name in (*recipe.texts, *recipe.values, *recipe.commas)}
    renames = {key(old): key(new) for each in recipe.source.tables for old, new in each.rename.items()}
    for title in frame.columns.tolist():
        if name := fragile.get(renames.get(key(title), key(title))):
            doubts += _doubts(frame[title], name, recipe, preprocessor)
    return frame, [(rows, warning) for rows, warning in doubts if rows.any()]
