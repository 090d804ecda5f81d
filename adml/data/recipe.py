"""What a registered model keeps, so as to treat new raw data as training did."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from adml.data.reading.cells import fold, key, not_a_number, parse_numbers, words
from adml.data.source import Source
from adml.errors import UserError

Where = Callable[[str, int], str]  # (column, row position) -> that row, in words

BLANKED = "impossible values"  # a column that `recode` adds when it blanks any: their names, per row
_FEW_ROWS = 200  # up to here, one pass over all cells beats a pass per column


def fingerprint(column: str, cell: object) -> str:
    """Stands for a stray word, so that a model does not carry what someone typed about a subject."""
    return hashlib.sha256(f"{key(column)}\n{fold(cell)}".encode()).hexdigest()[:12]


class Recipe(BaseModel):
    """Column names and codes only: no ids, rows or paths."""

    source: Source = Source()
    numbers: list[str] = []
    texts: list[str] = []
    aliases: dict[str, str] = {}  # another header -> the column
    missing: dict[str, list[float]] = {}  # column -> codes that mean blank
    categories: dict[str, dict[str, str]] = {}  # text column -> code -> word
    derived: dict[str, tuple[str, Literal["/", "+"], str]] = {}
    possible: dict[str, tuple[float, float]] = {}  # column -> the range outside which a value is blank
    stray: list[str] = []  # fingerprints of the words that training read as blank

    @classmethod
    def of(cls, X: pd.DataFrame) -> "Recipe":
        """For a table that is already clean."""
        numbers = list(X.select_dtypes("number").columns)
        return cls(numbers=numbers, texts=list(X.columns.drop(numbers)))

    def to_json(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        return cls.model_validate_json(text)

    def read(self, files: Sequence[Path]) -> tuple[np.ndarray, pd.DataFrame]:
        """Ids and recoded rows from raw files. Rows that a join loses are reported as a logged warning."""
        table = self.source.read(files)
        table.require_agreement([column for column in table.conflicts if key(column) in self._names])
        if table.dropped or len(files) > 1:
            logging.getLogger(__name__).warning(" ".join(table.notes) or f"Rows dropped: {table.dropped}")
        frame = self.recode(table.cells, table.where)
        if "id" not in table.keys:
            return np.arange(1, len(table) + 1).astype(str), frame
        # A row with neither an id nor a value, such as a footnote, is no subject.
        known = frame[frame.columns.intersection(list(self._names.values()))].notna().any(axis=1)
        kept = known | table.keys["id"].notna()
        return table.ids()[kept].to_numpy(dtype=str), frame[kept].reset_index(drop=True)

    def recode(self, frame: pd.DataFrame, where: Where = lambda _, row: f"row {row + 1}") -> pd.DataFrame:
        """Raw rows under training's column names, types and codes. Other columns pass through."""
        found = self._positions(frame.columns.tolist())
        cells = frame.to_numpy(dtype=object) if len(frame) <= _FEW_ROWS else None
        numeric = [name for name in self._codes[0] if name in found]
        positions = [found[name] for name in numeric]
        if cells is not None:
            values = parse_numbers(cells[:, positions].ravel()).reshape(len(frame), len(numeric))
        else:
            values = np.empty((len(frame), len(numeric)), order="F")
            for j, position in enumerate(positions):
                values[:, j] = parse_numbers(frame.iloc[:, position])
        for row, j in np.argwhere(np.isinf(values)):
            if fingerprint(numeric[j], cell := frame.iat[row, positions[j]]) not in self.stray:
                raise not_a_number(numeric[j], where(frame.columns[positions[j]], row), cell)
            values[row, j] = np.nan
        slots, codes = self._codes
        for code in codes[[slots[name] for name in numeric]].T:
            values[values == code] = np.nan
        low, high = np.reshape([self.possible.get(name, (-np.inf, np.inf)) for name in numeric], (-1, 2)).T
        text = {}
        if (impossible := (values < low) | (values > high)).any():
            values[impossible], names = np.nan, np.array(numeric)
            text[BLANKED] = pd.array([", ".join(names[row]) for row in impossible], dtype="str")
        numeric, values = self._derive(numeric, values)

        for name in filter(found.__contains__, self.texts):
            raw = frame.iloc[:, found[name]].tolist() if cells is None else cells[:, found[name]]
            meaning = {f"{code:g}": None for code in self.missing.get(name, [])} | self.categories.get(
                name, {}
            )
            text[name] = pd.array([meaning.get(word or "", word) for word in words(raw)], dtype="str")
        parts = [pd.DataFrame(values, frame.index, numeric, copy=False), pd.DataFrame(text, frame.index)]
        if others := sorted(set(range(frame.shape[1])) - set(found.values())):
            parts.append(frame.iloc[:, others])
        return pd.concat(parts, axis=1)

    def with_derived(self, X: pd.DataFrame) -> pd.DataFrame:
        """Recoded rows with the derived columns added."""
        sources = sorted({how[side] for how in self.derived.values() for side in (0, 2)})
        names, values = self._derive(sources, X[sources].to_numpy(dtype=float))
        return pd.concat([X, pd.DataFrame(values, X.index, names)[list(self.derived)]], axis=1)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {key(name): name for name in (*self.numbers, *self.texts, *self.derived)}

    @cached_property
    def _codes(self) -> tuple[dict[str, int], np.ndarray]:
        """Each numeric column's row in a NaN-padded matrix of missing codes."""
        slots = {name: i for i, name in enumerate([*self.numbers, *self.derived])}
        codes = np.full((len(slots), max(map(len, self.missing.values()), default=0)), np.nan)
        for name in self.missing.keys() & slots.keys():
            codes[slots[name], : len(self.missing[name])] = self.missing[name]
        return slots, codes

    def _positions(self, header: list[object]) -> dict[str, int]:
        keys = [key(title) for title in header]
        found: dict[str, int] = {}
        for position, name in enumerate(map(self._names.get, keys)):
            if name and found.setdefault(name, position) != position:
                raise UserError(
                    f"'{header[found[name]]}' and '{header[position]}' are the same column. Keep one."
                )
        for alias, name in self.aliases.items():
            if key(alias) in keys and key(name) in self._names:
                found.setdefault(self._names[key(name)], keys.index(key(alias)))
        return found

    def _derive(self, names: list[str], values: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Add the derived columns that are absent and whose two sources are there."""
        at = {name: j for j, name in enumerate(names)}
        new = {
            name: how
            for name, how in self.derived.items()
            if name not in at and {how[0], how[2]} <= at.keys()
        }
        if not new:
            return names, values
        left, right = (values[:, [at[how[side]] for how in new.values()]] for side in (0, 2))
        ratio = left / np.where(right == 0, np.nan, right)
        made = np.where([how[1] == "/" for how in new.values()], ratio, left + right)
        return [*names, *new], np.hstack([values, made])
