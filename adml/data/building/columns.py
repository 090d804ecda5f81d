"""Each column's type and codes, and the values that cannot be right."""

import re

import numpy as np
import pandas as pd

from adml.data.reading.cells import BOOLEANS, fold, key, matching
from adml.data.reading.raw_table import RawTable
from adml.data.recipe import Recipe, fingerprint
from adml.data.source import STUDIES, Source
from adml.data.spec import CohortSpec
from adml.data.studies.items import Item
from adml.data.studies.regions import regions_of
from adml.errors import UserError

# In units of the distance from the median that nine in ten of a column's different values stay within.
IMPOSSIBLE, SUSPECT = 10_000, 10


def _places(table: RawTable, column: str, rows: np.ndarray) -> str:
    more = f" and {len(rows) - 3} more" if len(rows) > 3 else ""
    return f"Column '{column}', {', '.join(table.where(column, row) for row in rows[:3])}{more}"


def _stray_rows(table: RawTable, column: str, must_be_numbers: bool) -> np.ndarray | None:
    """The rows where a column of numbers holds a word. None for a column of text."""
    values = table.numbers(column)
    rows = np.flatnonzero(np.isinf(values))
    if not len(rows):
        return rows
    cells = table.cells[column]
    digits = np.isfinite(values) & ~cells.str.strip().str.lower().isin(BOOLEANS).to_numpy()
    few = len(rows) <= max(2, digits.sum() / 10)
    if not must_be_numbers and (
        len(rows) >= digits.sum() or not (few or len(np.unique(values[digits])) > 10)
    ):
        return None
    if not few and (cells.iloc[rows].map(fold).nunique() > 3 or len(rows) >= digits.sum()):
        raise UserError(
            f"Column '{column}' mixes numbers with {len(rows)} other cells, such as '{cells[rows[0]][:40]}' "
            f"in {table.where(column, rows[0])}. Correct them, exclude the column, or list it under 'text:' "
            "in a cohort file."
        )
    return rows


def draft_recipe(
    table: RawTable, columns: list[str], spec: CohortSpec, source: Source, items: dict[str, Item]
) -> tuple[Recipe, list[str]]:
    """How to recode these columns, with notes on the stray words that become blanks."""
    study = STUDIES.get(source.format)
    own = {column: items[key(column)] for column in columns if key(column) in items}
    regions = regions_of(columns)
    # FreeSurfer writes 0 for a region that it did not find.
    sized = [
        column for column, region in regions.items() if region.measure in ("", "thickness", "volume", "area")
    ]
    codes: list[dict[str, list[float]]] = [
        {column: [0.0] for column in sized},
        {column: item.missing for column, item in own.items()},
    ]
    codes += [dict.fromkeys(matching([pattern], columns), given) for pattern, given in spec.missing.items()]
    if study:
        listed = [*own, *matching(spec.allow, columns)]
        codes += [dict.fromkeys(listed, study.NOT_COLLECTED), study.missing_codes(columns)]
    recipe = Recipe(source=source, aliases=study.ALIASES if study else {})
    recipe.missing = {
        c: found for c in columns if (found := sorted({v for of in codes for v in of.get(c, ())}))
    }
    recipe.categories = {column: item.categories for column, item in own.items() if item.categories}
    texts = {*matching([*spec.text, spec.site or ""], columns), *recipe.categories}
    notes = []
    for column in columns:
        known = column in regions or (column in own and any(np.isfinite(own[column].valid)))
        rows = None if column in texts else _stray_rows(table, column, known)
        (recipe.texts if rows is None else recipe.numbers).append(column)
        if rows is not None and len(rows):
            recipe.stray += sorted({fingerprint(column, cell) for cell in table.cells[column].iloc[rows]})
            notes.append(f"{_places(table, column, rows)}: not a number, read as blank.")
    return recipe, notes


def _usual(values: np.ndarray) -> tuple[float, float]:
    """A column's middle and its usual distance from it. Each different value counts once, which keeps
    mostly-zero columns sane."""
    known = values[~np.isnan(values)]
    if len(known) < 10:
        return 0.0, np.inf
    distance = np.abs(known - (middle := np.median(known)))
    steps = np.unique(distance[distance > 1e-9 * np.abs(known)])
    return middle, steps[int(0.9 * (len(steps) - 1))] if len(steps) else np.inf


def blank_impossible(
    X: pd.DataFrame, table: RawTable, columns: list[str], items: dict[str, Item]
) -> tuple[pd.DataFrame, dict[str, tuple[float, float]], list[str]]:
    """Blank what is outside an item's range or absurdly far out, and point at likely missing codes.

    Also returns each column's range of possible values.
    """
    notes, cleaned, possible = [], {}, {}
    for column in columns:
        values = X[column].to_numpy()
        low, high = items[key(column)].valid if key(column) in items else (-np.inf, np.inf)
        middle, step = _usual(values)
        # Rounded, so that a stored range gives away nobody's value.
        reach = min(float(f"{abs(middle) + IMPOSSIBLE * step:.2g}"), 1e30)
        low, high = possible[column] = max(low, -reach), min(high, reach)
        impossible, distance = (values < low) | (values > high), np.abs(values - middle) / step
        if impossible.any():
            cleaned[column] = np.where(impossible, np.nan, values)
            notes.append(f"{_places(table, column, np.flatnonzero(impossible))}: impossible, read as blank.")
        far = np.flatnonzero((distance > SUSPECT) & ~impossible)
        if len(coded := far[[bool(re.fullmatch(r"-?(99+|88+)|-9", f"{values[row]:g}")) for row in far]]):
            notes.append(
                f"{_places(table, column, coded)}: looks like a code for missing, but is used as a value. "
                "If it is a code, list it under 'missing:' in a cohort file."
            )
    if cleaned:
        X = pd.concat([X.drop(columns=list(cleaned)), pd.DataFrame(cleaned)], axis=1)
    return X, possible, notes
