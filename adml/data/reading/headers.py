"""Which rows at the top of a sheet or a text file are its header, and the names that they give."""

import re
from collections import Counter
from collections.abc import Set
from itertools import zip_longest

import numpy as np

from adml.data.reading.cells import DASHES, key, tidy
from adml.data.reading.numbers import BOOLEANS, is_unit, written
from adml.errors import UserError

Row = list[str]


def _is_number(cell: str) -> bool:
    readings = written(cell), written(cell, ",")
    numeric = any(w.sign or (np.isfinite(w.number) and (not w.unit or is_unit(w.unit))) for w in readings)
    return numeric and cell.lower() not in BOOLEANS


def _is_word(cell: str) -> bool:
    return not _is_number(cell) and np.isinf(written(cell).number)


def _widest(rows: list[Row]) -> int:
    """Titles and group names above the header fill fewer cells than it does."""
    filled = [sum(map(bool, row)) for row in rows]
    return next(i for i, count in enumerate(filled) if count > max(filled) / 2)


def _stacked(rows: list[Row]) -> Row:
    """Each column's lowest name. A cell that is merged downwards has its text in the upper row."""
    return [next(filter(None, cells[::-1]), "") for cells in zip_longest(*rows, fillvalue="")]


def _continues(upper: Row, lower: Row, below: list[Row]) -> bool:
    """Whether `lower` holds names too: it tells more columns apart, and has words above numbers."""
    if len(set(_stacked([upper, lower])[1:]) - {""}) <= len(set(upper[1:]) - {""}):
        return False
    if any(map(_is_number, lower)):  # such as years, under a title that is merged across them
        return not lower[0] and bool(upper[0]) and any(b and not a for a, b in zip_longest(upper, lower))
    return any(_is_word(name) and _is_number(cell) for row in below[:5] for name, cell in zip(lower, row))


def _is_units(row: Row) -> bool:
    cells = set(filter(None, row))
    bracketed = {cell for cell in cells if re.fullmatch(r"[(\[]\D.*[)\]]|[(\[]\d+ ?[-–] ?\d+[)\]]", cell)}
    # Alone, M and F are sooner a patient's sex than metres and femto.
    units = {cell for cell in cells if is_unit(cell) and not cell.isalpha()} | bracketed
    units |= {cell for cell in cells if is_unit(cell) and len(cell) > 1} | (cells & {"score", "n", "count"})
    return bool(cells) and cells <= units | DASHES and (bool(units) or len(row) - row.count("") > 1)


def _names(rows: list[Row]) -> Row:
    """A name that stands under several groups' titles, such as Left and Right, takes its title."""
    names = _stacked(rows)
    if len(rows) > 1:
        counts, title = Counter(map(key, names)), ""
        for i, (above, name) in enumerate(zip_longest(_stacked(rows[:-1]), names, fillvalue="")):
            title = above or title
            if name and (counts[key(name)] > 1 or _is_number(name)) and title not in ("", name):
                names[i] = f"{title} {name}"
    return [name or f"unnamed_{i + 1}" for i, name in enumerate(names)]


def find_header(
    top: list[tuple[int, Row]], name: str, given: list[int], known: Set[str]
) -> tuple[Row, list[int], int]:
    """The columns' names, the numbers of the rows that hold them, and where in `top` the data starts.

    `top` holds the first rows that are not empty, each with its number. `known` are keys of expected names.
    """
    numbers, rows = [number for number, _ in top], [[tidy(cell) for cell in row] for _, row in top]

    def expected(names: Row) -> int:
        return len(known & set(map(key, names)))

    if given:
        if absent := set(given) - set(numbers):
            raise UserError(f"Row {min(absent)} of {name} is empty, so it cannot be the header.")
        first, last = numbers.index(min(given)), numbers.index(max(given))
    else:
        best = max(range(len(rows)), key=lambda i: expected(rows[i]))
        first = last = best if expected(rows[best]) > max(1, expected(rows[_widest(rows)])) else _widest(rows)
        while last + 1 < len(rows) and not _is_units(rows[last + 1]):
            names, lower = _stacked(rows[first : last + 1]), rows[last + 1]
            if not _continues(names, lower, rows[last + 2 :]):
                break
            if expected(_stacked([names, lower])) < expected(names):
                break
            last += 1
        # Above may be groups' titles, or names that are merged downwards. A lone cell there is a title.
        while first and numbers[first - 1] == numbers[first] - 1:
            names, above = _stacked(rows[first : last + 1]), rows[first - 1]
            unsettled = "" in names[: len(above)] or len(set(names)) < len(names) or len(above) > len(names)
            if not unsettled or sum(map(bool, above)) < 2 or any(map(_is_number, above)):
                break
            first -= 1
    start = last + 1 + (last + 2 < len(rows) and _is_units(rows[last + 1]))
    return _names(rows[first : last + 1]), numbers[first : last + 1], start
