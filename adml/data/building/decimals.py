"""Which mark is the decimal one, in each file and column."""

from dataclasses import dataclass

import numpy as np

from adml.data.questions import Answer, Question
from adml.data.reading.raw_table import RawTable
from adml.data.reading.settings import DecimalMark
from adml.data.source import Decided

_FEW_VALUES = 10


@dataclass(frozen=True)
class _Marks:
    """What a column's cells show."""

    mark: DecimalMark | None  # of most of the cells that have one reading
    twofold: np.ndarray  # the rows, such as 1,234, that have two
    few_values: bool


def _marks(table: RawTable, column: str) -> _Marks:
    point, comma = (table.parsed(column, mark).numbers for mark in ".,")
    if 2 * (np.isfinite(point) | np.isfinite(comma)).sum() < (~np.isnan(point)).sum():
        return _Marks(None, np.arange(0), False)  # a stray '1,2' among words is no number
    points, commas = (
        (np.isfinite(point) & np.isinf(comma)).sum(),
        (np.isfinite(comma) & np.isinf(point)).sum(),
    )
    twofold = np.flatnonzero(np.isfinite(point) & np.isfinite(comma) & (point != comma))
    mark: DecimalMark | None = "." if points > commas else "," if commas > points else None
    return _Marks(mark, twofold, len(np.unique(comma)) <= _FEW_VALUES)


def _is_pairs(table: RawTable, column: str, pattern: str) -> bool:
    text = table.text(column).dropna()
    return bool(len(text) and text.str.fullmatch(pattern).all())


def decide_marks(
    table: RawTable, columns: list[str], reading: Decided
) -> tuple[list[str], list[str], dict[str, Question]]:
    """For one file's columns: those with decimal commas, those of pairs such as '3,4', and any questions.

    A cell with two readings follows its column, then the `decimal` setting, then the rest of the file.
    `reading.decimal` becomes the file's mark.
    """
    columns = [column for column in columns if table.cells[column].dtype == "str"]
    with_comma = [column for column in columns if table.parsed(column).has_comma]
    pairs = [column for column in with_comma if _is_pairs(table, column, "[234], ?[234]")]  # APOE
    by_column = {column: _marks(table, column) for column in with_comma if column not in pairs}
    for column in (c for c in columns if c not in with_comma):
        if np.nansum(np.nan_to_num(table.parsed(column).numbers, posinf=0) % 1):
            by_column[column] = _marks(table, column)
            if by_column[column].mark == "." and not with_comma and reading.decimal != ",":
                reading.decimal = "."  # as in most files, where one column settles it
                return [], [], {}

    shown = {marks.mark for marks in by_column.values() if marks.mark}
    # Answers such as '1,2' look like decimals, so a column of few values cannot make 2.345 mean 2345.
    firm = {
        marks.mark
        for marks in by_column.values()
        if marks.mark == "." or (marks.mark and not marks.few_values)
    }
    firm = shown if reading.separator == ";" else firm
    mark = reading.decimal or (next(iter(firm)) if len(firm) == 1 else None)
    questions = {}
    for column, marks in by_column.items() if not mark else ():
        if marks.mark is None and len(marks.twofold):
            cell = table.cells[column].iloc[marks.twofold[0]].strip()
            numbers = table.parsed(column).numbers
            like_thousands = (numbers >= 100).any() and np.nanmedian(numbers[marks.twofold]) < 10
            if shown != {","} if "," in cell else (shown or reading.separator == ";" or like_thousands):
                where = table.where(column, marks.twofold[0])
                text = (
                    f"In '{cell}' (column '{column}', {where}) the mark could be for decimals or thousands."
                )
                meaning = {True: "if it marks decimals", False: "if it marks thousands"}
                answers = [Answer({"decimal": each}, meaning[each in cell]) for each in ".,"]
                questions[column] = Question(text, answers, reading.name)
    reading.decimal = mark or ("," if shown == {","} else ".")
    if reading.decimal == ".":
        pairs += [c for c, marks in by_column.items() if marks.few_values and _is_pairs(table, c, r"\d,\d")]
    commas = [
        c for c in columns if ((by_column[c].mark if c in by_column else None) or reading.decimal) == ","
    ]
    return commas, pairs, questions
