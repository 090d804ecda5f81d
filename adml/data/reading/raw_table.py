"""Raw cells that remember where they came from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from adml.data.questions import OpenQuestions
from adml.data.reading.cells import BLANKS, TEXT, key, spelling, to_text
from adml.data.reading.numbers import BOOLEANS, Parsed, numeric_columns, parse
from adml.data.reading.settings import DateOrder
from adml.data.reading.visits import ask_for_date_order, settled_dates
from adml.errors import UserError, did_you_mean


def no_column(file: str, name: str, header: list[str]) -> UserError:
    hint = did_you_mean(name, header) or f" Its first columns are {', '.join(header[:8])}."
    return UserError(f"{file} has no column '{name}'.{hint}")


@dataclass(frozen=True, eq=False)
class RawTable:
    """One file, or several joined. Its three frames share one RangeIndex."""

    name: str
    cells: pd.DataFrame  # text as typed, or numbers where the file has them as such
    rows: pd.DataFrame  # per file, the row number that a spreadsheet shows
    keys: pd.DataFrame  # "row", which counts the data rows, and any of id, person, visit, date and label
    origin: dict[str, str]  # column -> file, for every column of the files, read or not
    id_column: str | None = None
    visit_column: str | None = None
    was_transposed: bool = False
    date_order: DateOrder | None = None
    labels: dict[str, dict[str, str]] = field(default_factory=dict)  # column -> code -> its value label
    codes: dict[str, list[float]] = field(default_factory=dict)  # column -> what its file calls missing
    conflicts: dict[str, str] = field(default_factory=dict)  # column -> a second file that disagrees
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, cells: pd.DataFrame, numbers: Iterable[int]) -> "RawTable":
        """`numbers` are the rows' numbers in the file."""
        rows = pd.DataFrame({name: np.asarray(numbers, dtype=int)})
        keys = pd.DataFrame({"row": np.arange(1, len(rows) + 1)})
        return cls(name, cells.set_axis(rows.index), rows, keys, dict.fromkeys(cells.columns.tolist(), name))

    @classmethod
    def of_columns(
        cls, name: str, header: Iterable[str], columns: Iterable[Any], numbers: Iterable[int]
    ) -> "RawTable":
        """A header may repeat only above the same cells. Empty columns without a header are left out."""
        kept: dict[str, tuple[str, Any]] = {}
        for title, column in zip(header, columns):
            cells = column.array if isinstance(column, pd.Series) else pd.array(column, dtype=TEXT)
            if title.startswith("unnamed_") and to_text(pd.Series(cells)).isna().all():
                continue
            first, same = kept.setdefault(key(title), (title, cells))
            if same is not cells and not same.equals(cells):
                raise UserError(f"{name} has two columns named '{first}' (letter case aside). Rename one.")
        numbers = list(numbers)
        return cls.of(name, pd.DataFrame(dict(kept.values()), range(len(numbers)), copy=False), numbers)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {key(column): column for column in self.cells.columns.tolist()}

    @cached_property
    def _parsed(self) -> dict[tuple[str, str], Parsed]:
        return {}

    def find(self, *names: str | None) -> str | None:
        """The header of the first of these columns that exists."""
        return next((self._by_key[key(name)] for name in names if name and key(name) in self._by_key), None)

    def column(self, name: str) -> str:
        if header := self.find(name):
            return header
        raise no_column(self.name, name, list(self.origin))

    def text(self, name: str) -> pd.Series:
        return to_text(self.cells[self.column(name)])

    def worded(self, column: str) -> pd.Series:
        """A column with value labels in place of their codes."""
        cells, labels = self.cells[column], self.labels.get(column)
        return cells.map(lambda cell: labels.get(spelling(cell), cell)) if labels else cells

    def yes_or_no(self, column: str) -> dict[str, str]:
        """The column's value labels, if they are yes and no: such a column holds numbers."""
        labels = self.labels.get(column, {})
        return labels if all(label.lower() in BOOLEANS for label in labels.values()) else {}

    def parsed(self, name: str, decimal: str = ".") -> Parsed:
        """A column is parsed once, so its numbers are read-only."""
        if (asked := (self.column(name), decimal)) not in self._parsed:
            self._parsed[asked] = parse(self.cells[asked[0]], decimal)
            self._parsed[asked].numbers.flags.writeable = False
        return self._parsed[asked]

    def numbers(self, name: str) -> np.ndarray:
        """A column under whichever decimal mark reads it. That suits keys; a recipe reads features."""
        point = self.parsed(name)
        if point.has_comma and np.isinf(point.numbers).any():
            return np.where(np.isinf(point.numbers), self.parsed(name, ",").numbers, point.numbers)
        return point.numbers

    def ids(self) -> pd.Series:
        """Each row's id or, where that is blank, its place in the file."""
        return self.keys["id"].fillna("row " + self.rows.iloc[:, 0].astype("str"))

    def dates(self) -> pd.Series:
        """The date key, which is text until it is needed."""
        if (dates := settled_dates(self.keys["date"], self.date_order)) is not None:
            return dates
        if self.date_order:
            raise UserError(f"The dates in {self.name} cannot all be read. Write them as 2019-03-01.")
        raise OpenQuestions([ask_for_date_order(self.rows.columns[0])])

    def where(self, column: str, position: int) -> str:
        file = self.origin.get(column, self.rows.columns[0])
        return f"row {self.rows[file].iloc[position]} of {file}"

    def require_agreement(self, columns: list[str]) -> None:
        for column in filter(self.conflicts.__contains__, columns):
            raise UserError(
                f"{self.origin[column]} and {self.conflicts[column]} both have a column '{column}', with "
                "different values. Rename one of them, or exclude the column."
            )

    def with_keys(self, **keys: object) -> "RawTable":
        return replace(self, keys=self.keys.assign(**keys))

    def with_column(self, name: str, cells: object, beside: str) -> "RawTable":
        """With one more column, which counts as from the same file as `beside`."""
        name = self.find(name) or name
        origin = self.origin | {name: self.origin[beside]}
        return replace(self, cells=self.cells.assign(**{name: cells}), origin=origin)

    def renamed(self, names: dict[str, str]) -> "RawTable":
        """Old names that the table lacks are passed over."""
        new = {old: name for given, name in names.items() if (old := self.find(given)) and old != name}
        if not new:
            return self
        header = [new.get(column, column) for column in self.cells.columns]
        if len(set(map(key, header))) < len(header):
            raise UserError(f"'rename:' would give two columns of {self.name} the same name.")
        by_column: dict[str, Any] = {
            part: {new.get(column, column): value for column, value in getattr(self, part).items()}
            for part in ("origin", "labels", "codes", "conflicts")
        }
        return replace(self, cells=self.cells.set_axis(header, axis=1), **by_column)

    def without_codes(self, spared: Mapping[str, list[float]]) -> "RawTable":
        """With blanks for what the file calls missing. `spared` lists exceptions by the column's key."""
        codes = {
            c: [v for v in values if v not in spared.get(key(c), ())] for c, values in self.codes.items()
        }
        blanked = {
            c: self.cells[c].mask(np.isin(self.numbers(c), values)) for c, values in codes.items() if values
        }
        return replace(self, cells=self.cells.assign(**blanked), codes=codes) if codes else self

    def named(self, name: str) -> "RawTable":
        """One file's table under another name."""
        rows = self.rows.set_axis([name], axis=1)
        return replace(self, name=name, rows=rows, origin=dict.fromkeys(self.origin, name))

    def noting(self, *notes: str) -> "RawTable":
        return replace(self, notes=(*self.notes, *notes))

    def take(self, positions: np.ndarray) -> "RawTable":
        cells, rows, keys = (
            f.iloc[positions].reset_index(drop=True) for f in (self.cells, self.rows, self.keys)
        )
        return replace(self, cells=cells, rows=rows, keys=keys)

    def drop(self, unwanted: np.ndarray | pd.Series, reason: str) -> "RawTable":
        """This table without some rows, which are counted under `reason`."""
        return self.drop_each({reason: unwanted})

    def drop_each(self, unwanted: Mapping[str, np.ndarray | pd.Series]) -> "RawTable":
        """As `drop`, for several reasons at once. A row counts under the first that holds."""
        kept, dropped = np.ones(len(self), dtype=bool), dict(self.dropped)
        for reason, rows in unwanted.items():
            if count := int((kept & np.asarray(rows)).sum()):
                dropped[reason] = dropped.get(reason, 0) + count
                kept &= ~np.asarray(rows)
                if not kept.any():
                    raise UserError(
                        f"No row of {self.name} is left: the last {count} were dropped ({reason})."
                    )
        return self if kept.all() else replace(self.take(np.flatnonzero(kept)), dropped=dropped)

    def filled(self, columns: list[str]) -> pd.DataFrame:
        """These columns, with NaN for every spelling of a blank but a dash, which may be an answer."""
        cells, blanks = self.cells[columns], BLANKS - {"-"}
        numeric = numeric_columns(cells)
        parts = {
            name: column
            if is_number
            else column.mask(column.astype("str").str.strip().str.lower().isin(blanks))
            for (name, column), is_number in zip(cells.items(), numeric)
        }
        return pd.DataFrame(parts, index=cells.index)

    def first_of_each(self, group: np.ndarray | pd.Series, rank: np.ndarray | pd.Series) -> np.ndarray:
        """Which row has the lowest rank in its group. Ties go by content, never by row order."""
        order = pd.DataFrame({"group": np.asarray(group), "rank": np.asarray(rank), "content": np.uint64(0)})
        if (tied := order.duplicated(keep=False).to_numpy()).any():
            cells = self.cells.loc[tied, sorted(self.cells.columns, key=key)]
            order.loc[tied, "content"] = pd.util.hash_pandas_object(cells, index=False).to_numpy()
        return ~order.sort_values(["rank", "content"]).duplicated("group").sort_index().to_numpy()


def groups_of(*keys: pd.Series | np.ndarray) -> np.ndarray:
    """A code for each combination of these keys, in order of appearance. Blanks are equal."""
    frame = pd.DataFrame({i: pd.factorize(values, use_na_sentinel=False)[0] for i, values in enumerate(keys)})
    return frame.groupby(list(frame.columns), sort=False).ngroup().to_numpy()
