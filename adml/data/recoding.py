"""From cells to numbers, by what was decided about each column. Nothing here learns from the rows at hand."""

import hashlib
import re
from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel

from adml.data.reading.cells import fold, key, spelling, tidy
from adml.data.reading.numbers import NUMBER, OTHER_MARK, Written, not_a_number, parse, written
from adml.data.reading.raw_table import RawTable
from adml.errors import UserError, option

_FEW_ROWS = 200  # up to here, one pass over all cells beats a pass per column
_UNBOUNDED = (-np.inf, np.inf)


def fingerprint(column: str, cell: object) -> str:
    """Stands for a stray word, so that a model does not carry what someone typed about a subject."""
    return hashlib.sha256(f"{key(column)}\n{fold(cell)}".encode()).hexdigest()[:12]


def _half_step(number: float) -> float:
    """Half a unit of the last digit: 0.5 for 70, and 0.05 for 0.3."""
    return 0.5 * 10.0 ** -len(np.format_float_positional(number).partition(".")[2])


class NumberRules(BaseModel):
    """The part of a recipe that reads numbers. Every field but `stray` is by column."""

    missing: dict[str, list[float]] = {}  # codes that mean blank
    values: dict[
        str, dict[str, str]
    ] = {}  # spelling or code -> the cell that it stands for, such as '0' or ''
    units: dict[str, dict[str, float]] = {}  # unit -> the factor to the column's own
    ends: dict[str, tuple[float, float]] = {}  # rounded, just beyond training's values: '<LOD' and '>ULOQ'
    commas: list[str] = []  # columns whose decimal mark is a comma
    fractions: list[str] = []  # columns in which 65% is 0.65
    open_limits: list[str] = []  # columns in which '<70' lies just below 70, since that occurs too
    stray: list[str] = []  # fingerprints of the words that training read as blank

    def with_decimal(self, decimal: str, columns: Iterable[str]) -> "NumberRules":
        return self.model_copy(update={"commas": list(columns) if decimal == "," else []})

    def read_numbers(
        self, table: RawTable, headers: dict[str, str], settled: bool, strict: bool = True
    ) -> np.ndarray:
        """(rows, columns), for the columns that `headers` maps to the table's.

        `settled` says that `commas` holds for this very file, as it does in training. Unless it is
        `strict`, a cell that is no number is blank.
        """
        names = list(headers)
        values, has_comma = self._under(".", table, headers)
        if has_comma or self.commas:
            values = self._by_mark(values, self._under(",", table, headers)[0], table, headers, settled)
        if not strict:
            values[np.isinf(values)] = np.nan
        for row, j in np.argwhere(np.isinf(values)):
            if fingerprint(names[j], cell := table.cells[headers[names[j]]].iloc[row]) not in self.stray:
                raise self._refusal(names[j], table.where(headers[names[j]], row), cell)
            values[row, j] = np.nan
        for j, name in enumerate(names):
            for code in self.missing.get(name, ()):
                values[values[:, j] == code, j] = np.nan
            if self.units.get(name, {}).get("%") == 0.01:  # 65 without its sign, where training had 65%
                size = np.abs(values[:, j])
                fits = (size > 1.5) | (size / 100 >= self._lowest(name) / 2)
                values[fits & (size > 2 * self._size(name)), j] /= 100
        return values

    def _size(self, name: str) -> float:
        return max(map(abs, self.ends.get(name, _UNBOUNDED)))

    def _lowest(self, name: str) -> float:
        return self.ends.get(name, _UNBOUNDED)[0]

    def _under(self, decimal: str, table: RawTable, headers: dict[str, str]) -> tuple[np.ndarray, bool]:
        """The numbers if this is the decimal mark, infinite where there is none; and whether commas occur."""
        titles = list(headers.values())
        if len(table) <= _FEW_ROWS:
            positions = table.cells.columns.get_indexer(titles)
            parsed = [parse(table.cells.to_numpy(dtype=object)[:, positions].ravel(), decimal)]
            values = parsed[0].numbers.reshape(len(table), len(titles))
            worded = set(
                (parsed[0].rows_of([bool(word) for word in parsed[0].words]) % max(1, len(titles))).tolist()
            )
        else:
            parsed = [table.parsed(title, decimal) for title in titles]
            values = np.empty((len(table), len(titles)), order="F")
            for j, column in enumerate(parsed):
                values[:, j] = column.numbers
            worded = {j for j, column in enumerate(parsed) if any(column.words)}
        for j, (name, title) in enumerate(headers.items()):
            declared = self.values.get(name, {}) | table.yes_or_no(title)
            meanings = {word: self._meant(name, written(cell)) for word, cell in declared.items()}
            codes = {
                written(code).number: value for code, value in meanings.items() if re.match(NUMBER, code)
            }
            typed = values[:, j].copy() if codes else values[:, j]
            for code, value in codes.items():
                values[typed == code, j] = value
            if j in worded:
                column = table.parsed(title, decimal)
                cells = [written(word, decimal) for word in column.words]
                meant = [
                    meanings.get(fold(spelling(w)), self._meant(name, cell))
                    for w, cell in zip(column.words, cells)
                ]
                values[column.rows, j] = np.array(meant, dtype=float)[column.codes]
        return values, any(column.has_comma for column in parsed)

    def _meant(self, name: str, cell: Written) -> float:
        number, units = cell.number, self.units.get(name, {})
        if cell.sign and np.isinf(number):
            return self.ends.get(name, (np.nan, np.nan))[cell.sign == ">"]
        if cell.sign in ("<", ">") and name in self.open_limits:
            number += _half_step(number) * (1 if cell.sign == ">" else -1)
        if cell.unit == "%":
            # A workbook holds 65% as 0.65, so a column that training saw without the sign may be either.
            as_fraction = name in self.fractions
            if "%" not in units:
                too_large, too_small = abs(number) > 2 * self._size(name), number / 50 < self._lowest(name)
                as_fraction = too_large or (as_fraction and not too_small)
            return number / 100 if as_fraction else number
        return number * units[cell.unit] if cell.unit in units else np.inf if cell.unit else number

    def _by_mark(
        self, point: np.ndarray, comma: np.ndarray, table: RawTable, headers: dict[str, str], settled: bool
    ) -> np.ndarray:
        """'2,5' has one reading. '2,345' has two, and follows training's mark, with two exceptions.

        It has no thousands where its column never came near them, and it follows its own row where that is
        written with the other mark throughout. Other rows can only cause a refusal.
        """
        names = list(headers)
        with_comma = np.isin(names, self.commas)
        usual, other = np.where(with_comma, comma, point), np.where(with_comma, point, comma)
        as_usual, as_other = np.isinf(other) & ~np.isinf(usual), np.isinf(usual) & ~np.isinf(other)
        twofold = np.isfinite(usual) & np.isfinite(other) & (usual != other)
        too_large = np.maximum(np.abs(usual), np.abs(other)) > 10 * np.array([self._size(n) for n in names])
        changed = as_other | (twofold & too_large & (np.abs(other) < np.abs(usual)))
        if not settled and as_other.any():
            shows_usual, shows_other = as_usual.any(1, keepdims=True), as_other.any(1, keepdims=True)
            changed |= twofold & ~too_large & shows_other & ~shows_usual
            for row, j in np.argwhere(twofold & ~too_large & (shows_usual == shows_other))[:1]:
                title, mark = headers[names[j]], "," if with_comma[j] else "."
                cell, where = tidy(table.cells[title].iloc[row]), table.where(title, row)
                raise UserError(
                    f"'{cell}' (column '{title}', {where}) can be read in two ways: training's decimal mark "
                    f"was '{mark}', but other cells here have '{OTHER_MARK[mark]}'. Write them all alike, or "
                    f"predict with {option('decimal')}."
                )
        return np.where(changed, other, usual)

    def _refusal(self, name: str, where: str, cell: object) -> UserError:
        if (unit := written(str(cell)).unit or written(str(cell), ",").unit) and name in self.units:
            return UserError(
                f"Column '{name}' was in {' or '.join(self.units[name])} in training, but {where} is in "
                f"'{unit[:20]}'. Convert it."
            )
        return not_a_number(name, where, cell)
