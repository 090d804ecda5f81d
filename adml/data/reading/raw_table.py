"""Raw cells that remember where they came from."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from adml.data.reading.cells import key, parse_numbers, to_text
from adml.errors import UserError, did_you_mean


def no_column(file: str, name: str, header: list[str]) -> UserError:
    hint = did_you_mean(name, header) or f" Its first columns are {', '.join(header[:8])}."
    return UserError(f"{file} has no column '{name}'.{hint}")


@dataclass(frozen=True, eq=False)
class RawTable:
    """One file, or several joined. Its three frames share one RangeIndex."""

    name: str
    cells: pd.DataFrame  # text, as typed
    rows: pd.DataFrame  # per file, the row number that a spreadsheet shows
    keys: pd.DataFrame  # any of id, person, visit, date and label
    origin: dict[str, str]  # column -> file, for every column of the files, read or not
    id_column: str | None = None
    conflicts: dict[str, str] = field(default_factory=dict)  # column -> a second file that disagrees
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {key(column): column for column in self.cells.columns}

    @cached_property
    def _parsed(self) -> dict[str, np.ndarray]:
        return {}

    def find(self, *names: str | None) -> str | None:
        """The header of the first of these columns that exists."""
        return next((self._by_key[key(name)] for name in names if name and key(name) in self._by_key), None)

    def column(self, name: str) -> str:
        if found := self.find(name):
            return found
        raise no_column(self.name, name, list(self.origin))

    def text(self, name: str) -> pd.Series:
        return to_text(self.cells[self.column(name)])

    def numbers(self, name: str) -> np.ndarray:
        """See `parse_numbers`. A column is parsed once, so the result is read-only."""
        if (column := self.column(name)) not in self._parsed:
            self._parsed[column] = parse_numbers(self.cells[column])
            self._parsed[column].flags.writeable = False
        return self._parsed[column]

    def typed(self, numbers: list[str], texts: list[str]) -> pd.DataFrame:
        """These columns, with the cells of `numbers` parsed unless one of them holds a word."""
        parsed = {c: values for c in numbers if not np.isinf(values := self.numbers(c)).any()}
        rest = [column for column in (*numbers, *texts) if column not in parsed]
        return pd.concat([pd.DataFrame(parsed, self.cells.index), self.cells[rest]], axis=1)

    def ids(self) -> pd.Series:
        """Each row's id or, where that is blank, its place in the file."""
        return self.keys["id"].fillna("row " + self.rows.iloc[:, 0].astype("str"))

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

    def noting(self, *notes: str) -> "RawTable":
        return replace(self, notes=(*self.notes, *notes))

    def take(self, positions: np.ndarray) -> "RawTable":
        cells, rows, keys = (
            f.iloc[positions].reset_index(drop=True) for f in (self.cells, self.rows, self.keys)
        )
        return replace(self, cells=cells, rows=rows, keys=keys)

    def drop(self, unwanted: np.ndarray | pd.Series, reason: str) -> "RawTable":
        """This table without some rows, which are counted under `reason`."""
        kept = np.flatnonzero(~np.asarray(unwanted))
        if len(kept) == len(self):
            return self
        if not len(kept):
            raise UserError(f"No row of {self.name} is left: the last {len(self)} were dropped ({reason}).")
        count = self.dropped.get(reason, 0) + len(self) - len(kept)
        return replace(self.take(kept), dropped=self.dropped | {reason: count})

    def first_of_each(self, group: np.ndarray | pd.Series, rank: np.ndarray | pd.Series) -> np.ndarray:
        """Which row has the lowest rank in its group. Ties go by content, never by row order."""
        order = pd.DataFrame({"group": np.asarray(group), "rank": np.asarray(rank), "content": np.uint64(0)})
        if (tied := order.duplicated(keep=False).to_numpy()).any():
            cells = self.cells.loc[tied, sorted(self.cells.columns, key=key)]
            order.loc[tied, "content"] = pd.util.hash_pandas_object(cells, index=False).to_numpy()
        return ~order.sort_values(["rank", "content"]).duplicated("group").sort_index().to_numpy()
