"""Decimal commas and thousands separators."""

import re
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adml.data.reading.cells import as_arrow
from adml.data.reading.raw_table import RawTable
from adml.errors import UserError

_GAPS = "'’ \u00a0\u202f"


def _written_with(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"([0-9]*|[1-9][0-9]{{0,2}}([{thousands}{_GAPS}][0-9]{{3}})+)"
    return re.compile(rf"\s*[<>≤≥]?=? ?[-+−]?(?=.?[0-9]){whole}([{decimal}][0-9]+)?([eE][-+]?[0-9]+)? ?%?\s*")


_STYLES = {".": _written_with(".", ","), ",": _written_with(",", ".")}


def _marks(cell: str) -> set[str]:
    """The decimal marks under which a cell is a number: both for '1,234', neither for a word."""
    return {mark for mark, style in _STYLES.items() if style.fullmatch(cell)}


def _shown(marks: dict[str, set[str]]) -> set[str]:
    return {mark for possible in marks.values() if len(possible) == 1 for mark in possible}


def _has_marks(column: pd.Series) -> bool:
    """Whether a comma or a gap stands between two digits. One long text is far quicker to search."""
    cells = as_arrow(column).drop_null()
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), pa.scalar("\n", cells.type))
    return pc.match_substring_regex(text, f"[0-9][,{_GAPS}][0-9]")[0].as_py()


def with_decimal_points(table: RawTable, decimal: str | None, verbatim: set[str | None]) -> RawTable:
    """Numbers rewritten plainly. '1,234' follows its column, then the rest of the file, then `decimal`."""
    columns = {c: cells for c, cells in table.cells.items() if c not in verbatim}
    if decimal != "," and not any(map(_has_marks, columns.values())):
        return table
    marks = {
        c: {cell: _marks(cell) for cell in cells.dropna().unique().tolist()} for c, cells in columns.items()
    }
    # A stray '1,2' among words is no number.
    marks = {c: found for c, found in marks.items() if 2 * sum(map(bool, found.values())) >= len(found) - 2}
    in_file = set().union(*map(_shown, marks.values()))
    in_file = {decimal} if decimal and len(in_file) != 1 else in_file
    rewritten = {}
    for column, found in marks.items():
        likely = own if len(own := _shown(found)) == 1 else in_file
        plain = {}
        for cell, possible in found.items():
            if possible and re.search(f"[.,{_GAPS}]", cell.strip()):
                mark = _mark_of(table, column, cell, possible if len(possible) == 1 else likely)
                plain[cell] = re.sub(f"[{'.' if mark == ',' else ','}{_GAPS}]", "", cell).replace(",", ".")
        if any(old != new for old, new in plain.items()):
            rewritten[column] = pd.array([plain.get(c, c) for c in table.cells[column].tolist()], dtype="str")
    return replace(
        table, cells=pd.DataFrame({c: rewritten.get(c, table.cells[c]) for c in table.cells.columns})
    )


def _mark_of(table: RawTable, column: str, cell: str, likely: set[str]) -> str:
    if len(likely) == 1:
        return next(iter(likely))
    if "," not in cell:
        return "."
    where = table.where(column, table.cells[column].tolist().index(cell))
    raise UserError(
        f"In '{cell.strip()}' (column '{column}', {where}) the comma could mark decimals or thousands. "
        "Save the file with decimal points, or put  decimal: ','  or  decimal: '.'  in a cohort file."
    )
