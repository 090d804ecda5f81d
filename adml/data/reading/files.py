"""From a CSV, TSV, xlsx or Parquet file to a table of text cells."""

import csv
import gzip
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from charset_normalizer import from_bytes

from adml.data.reading.cells import NUMBER, TEXT, fold, key, tidy
from adml.data.reading.raw_table import RawTable
from adml.errors import UserError

MAX_ROWS = 500_000
MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000  # of the columns that are read

Rows = Iterator[tuple[int, list[str]]]  # each with its row number in the file
Choice = Callable[[list[str]], list[str]]

_SAMPLE_BYTES = 4 * 2**20
_SAMPLE_ROWS = 60
_WORKBOOKS = {".xlsx", ".xlsm"}
_OTHER_FORMATS = {".xls", ".ods", ".sav", ".dta", ".sas7bdat", ".rds", ".rdata", ".zip", ".json", ".pdf"}
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


def encoding_of(data: bytes) -> str:
    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    return max((match.encoding for match in matches), default="utf_8")  # by name, Unicode outranks cp1252


def _separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def agreeing(separator: str) -> int:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    best = max("\t;,|", key=agreeing)
    return " " if not agreeing(best) and agreeing(" ") > max(1, len(lines) / 2) else best


def _text_rows(path: Path) -> Iterator[list[str]]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as binary:
        sample = binary.read(_SAMPLE_BYTES)
    whole_lines = sample if len(sample) < _SAMPLE_BYTES else sample[: sample.rfind(b"\n")]
    with opener(path, "rt", encoding=encoding_of(whole_lines), errors="replace", newline="") as file:
        lines = [line.removeprefix("\ufeff") for line in islice(file, _SAMPLE_ROWS)]
        reader = csv.reader(chain(lines, file), delimiter=_separator(lines), skipinitialspace=True)
        for row in reader:
            # A quotation mark that is never closed swallows the rows below it without a word.
            if row and row[-1].count("\n") > 1 and row[-1].endswith("\n") and next(file, None) is None:
                raise csv.Error(
                    f'a quotation mark (") before "{row[-1].splitlines()[0][:30]}" is never closed'
                )
            yield row


def _sheet_rows(path: Path, notes: list[str]) -> Iterator[list[str]]:
    """The rows of the sheet whose top is fullest, which passes over cover pages and lists of variables."""
    from openpyxl import load_workbook

    def filled(sheet: Any) -> int:
        sheet.reset_dimensions()  # some writers record them wrongly
        top = sheet.iter_rows(max_row=_SAMPLE_ROWS, values_only=True)
        return sum(cell is not None for row in top for cell in row)

    with path.open("rb") as file:
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
        sheet = max(sheets, key=filled)
        if len(sheets) > 1:
            notes.append(f"{path.name}: of its {len(sheets)} sheets, only '{sheet.title}' was read.")
        for row in sheet.iter_rows(values_only=True):
            yield ["" if cell is None else str(cell) for cell in row]


def _parquet_rows(path: Path) -> Iterator[list[str]]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        yield file.schema_arrow.names
        for batch in file.iter_batches(batch_size=1000):
            columns = (column.cast(pa.string()).fill_null("").to_pylist() for column in batch.columns)
            yield from map(list, zip(*columns))


def _header_position(rows: list[list[str]]) -> int:
    """Titles and group names above the header fill fewer cells than it does."""
    filled = [[cell for cell in map(str.strip, row) if cell] for row in rows]
    widest = max(map(len, filled))
    at = next(i for i, cells in enumerate(filled) if len(cells) > widest / 2)
    for below in filled[at + 1 :]:
        if len(below) <= len(filled[at]) or any(re.match(NUMBER, cell.replace(",", ".")) for cell in below):
            break
        at += 1
    return at


@contextmanager
def _opened(path: Path, notes: list[str]) -> Iterator[tuple[list[str], Rows]]:
    """A file's header, and the rows below it that are not empty."""
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise UserError(f"{path.name} is a {suffix} file. Save it as CSV, TSV, xlsx or Parquet.")
    if suffix in _WORKBOOKS:
        numbered = enumerate(_sheet_rows(path, notes), start=1)
    else:
        numbered = enumerate(
            _parquet_rows(path) if suffix in (".parquet", ".pq") else _text_rows(path), start=1
        )
    rows = ((n, row) for n, row in numbered if any(map(str.strip, row)) and not row[0].startswith("```"))
    try:
        if not (top := list(islice(rows, _SAMPLE_ROWS))):
            raise UserError(f"{path.name} is empty. Export it again.")
        at = _header_position([row for _, row in top])
        if "\0" in "".join(top[0][1]).rstrip("\0"):
            raise csv.Error("it is not text")
        header = [tidy(name) or f"unnamed_{i + 1}" for i, name in enumerate(top[at][1])]
        if len(header) > MAX_COLUMNS:
            raise UserError(
                f"{path.name} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}. Keep fewer."
            )
        yield header, chain(top[at + 1 :], rows)
    except (OSError, EOFError, csv.Error, zipfile.BadZipFile, pa.ArrowException) as error:
        raise UserError(
            f"{path.name} cannot be read: {error}. Save it again as CSV, TSV, xlsx or Parquet, "
            "under a name that ends that way."
        ) from error


def read_header(path: Path) -> list[str]:
    with _opened(path, []) as (header, _):
        return header


def _data_rows(name: str, header: list[str], rows: Rows, limit: int, short: list[int]) -> Rows:
    """Rows of the header's width, without repeats of the header. Padded rows are listed in `short`."""
    for count, (number, row) in enumerate(rows):
        if count == limit:
            raise UserError(
                f"{name} has more than {limit:,} rows; the limits are {MAX_ROWS:,} rows and {MAX_CELLS:,} "
                "cells. Keep fewer rows or columns."
            )
        if len(row) < len(header):
            short.append(number)
            row += [""] * (len(header) - len(row))
        elif any(map(str.strip, row[len(header) :])):
            raise UserError(
                f"Row {number} of {name} has {len(row)} cells, but the header has {len(header)}. Give every "
                "column a header, and put quotes around cells that hold the separator."
            )
        if row[0].strip() != header[0] or [tidy(cell) for cell in row] != header:
            yield number, row


def _to_columns(rows: Rows, positions: list[int]) -> tuple[list[int], list[pa.ChunkedArray]]:
    """Pack the chosen cells a block at a time, so that a large export never exists as Python strings."""
    numbers: list[int] = []
    parts: list[list[pa.Array]] = [[] for _ in positions]
    pick = itemgetter(*positions, 0, 0)  # the two spare cells make it a tuple for any number of positions
    chosen, width = ((number, pick(row)) for number, row in rows), len(positions) + 2
    while block := list(islice(chosen, 1 + 200_000 // width)):
        numbers += [number for number, _ in block]
        by_row = pa.array([row for _, row in block], pa.list_(pa.large_string())).values
        by_column = by_row.take(np.arange(len(by_row)).reshape(-1, width).T.ravel())
        for j, part in enumerate(parts):
            part.append(by_column.slice(j * len(block), len(block)))
    return numbers, [pa.chunked_array(part, pa.large_string()) for part in parts]


def table_of(name: str, header: list[str], columns: Iterable[object], numbers: Iterable[int]) -> RawTable:
    """A table from its columns. A header may repeat only above the same cells."""
    kept: dict[str, tuple[str, Any]] = {}
    for title, column in zip(header, columns):
        cells = pd.array(column, dtype=TEXT)
        if title.startswith("unnamed_") and not pd.Series(cells).str.strip().any():
            continue
        first, same = kept.setdefault(key(title), (title, cells))
        if same is not cells and not same.equals(cells):
            raise UserError(f"{name} has two columns named '{first}' (letter case aside). Rename one.")
    rows = pd.DataFrame({name: list(numbers)})
    frame = pd.DataFrame(dict(kept.values()), index=rows.index, copy=False)
    return RawTable(name, frame, rows, rows[[]], dict.fromkeys(frame.columns, name))


def read_table(path: Path, choose: Choice = list, name: str | None = None) -> RawTable:
    """The file's cells as text. `choose` picks the columns to read from the header."""
    name = name or path.name
    short: list[int] = []
    notes: list[str] = []
    with _opened(path, notes) as (header, rows):
        chosen = set(choose(header))
        positions = [i for i, title in enumerate(header) if title in chosen]
        limit = min(MAX_ROWS, MAX_CELLS // max(1, len(positions)))
        numbers, columns = _to_columns(_data_rows(name, header, rows, limit, short), positions)
    if not numbers:
        raise UserError(f"{name} has a header but no rows. Export it again.")
    table = table_of(name, [header[i] for i in positions], columns, numbers).noting(*notes)
    table.origin.update({title: name for title in header if title not in chosen})
    if short and path.suffix.lower() not in _WORKBOOKS:
        table = table.noting(f"{name}: {len(short)} rows end early, first row {short[0]}; the rest is blank.")
    last = [fold(column[-1].as_py()).rstrip(":") for column in columns]
    if next(filter(None, last), "") in _SUMMARIES and len(table) > 1:
        table = table.drop(np.arange(len(table)) == len(table) - 1, "row of totals")
    return table
