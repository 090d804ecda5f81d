"""From a file to a table of raw cells."""

import csv
import zlib
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from adml.data.questions import Answer, Question, some
from adml.data.reading import datasets
from adml.data.reading.cells import cell_text, key, tidy
from adml.data.reading.headers import find_header
from adml.data.reading.raw_table import RawTable
from adml.data.reading.settings import Reading
from adml.data.reading.text_files import SAMPLE_ROWS, ask_for_encoding, text_rows
from adml.errors import UserError

MAX_ROWS = 500_000
MAX_LINES = 10 * MAX_ROWS  # of a long table, before it is turned
MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000  # of the columns that are read

Content: TypeAlias = Path | bytes | pd.DataFrame  # bytes are the CSV body of a request
Rows = Iterator[tuple[int, list[str]]]  # each with its row number in the file

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_OTHER_FORMATS = {".zip", ".json", ".pdf", ".doc", ".docx", ".mat", ".numbers", ".sas7bcat"}
_FEWEST_ROWS = 8  # a smaller sheet beside a larger one is a summary


@dataclass(frozen=True)
class Opened:
    """A table whose header is known, and whose cells are yet to be read."""

    name: str
    header: list[str]
    reading: Reading  # with all that has been decided so far
    load: datasets.Load
    first_cells: list[str] = field(default_factory=list)  # the names, if the table is transposed
    size: int = 0  # rows, where they are known
    notes: tuple[str, ...] = ()

    def read(self, choose: Callable[[list[str]], Iterable[str]] = list) -> RawTable:
        """`choose` picks the columns to read from the header."""
        chosen = set(choose(self.header))
        require_size(self.name, self.size, len(chosen), MAX_LINES)
        with _explained(self.name):
            table = self.load([title for title in self.header if title in chosen])
        if not len(table):
            raise UserError(f"{self.name} has a header but no rows. Export it again.")
        table.origin.update({title: self.name for title in self.header if title not in chosen})
        return table.noting(*self.notes)


def as_content(table: object) -> Path | pd.DataFrame:
    if not isinstance(table, str | PathLike | pd.DataFrame):
        raise UserError(f"A table is a DataFrame or a file's path, not a {type(table).__name__}.")
    return table if isinstance(table, pd.DataFrame) else Path(table).expanduser()


def require_size(name: str, rows: int, columns: int, most_rows: int | None = None) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(f"{name} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Keep fewer.")
    if rows > (limit := min(most_rows or MAX_ROWS, MAX_CELLS // max(1, columns))):
        raise UserError(
            f"{name} has more than {limit:,} rows; the limits are {MAX_ROWS:,} rows and {MAX_CELLS:,} "
            "cells. Keep fewer rows or columns."
        )


def _unreadable(name: str, cause: object) -> UserError:
    return UserError(
        f"{name} cannot be read: {str(cause).rstrip('.')}. Check that its name ends as its format's should, "
        "or save it again."
    )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise ask_for_encoding(name, error.object[max(0, error.start - 40) :]) from error
    except (OSError, EOFError, csv.Error, zlib.error, pa.ArrowException) as error:
        raise _unreadable(name, error) from error


def _by_library(name: str, function: Callable, *arguments: object) -> Any:
    """The readers of binary formats fail on a damaged file with errors of every kind."""
    try:
        return function(*arguments)
    except (UserError, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        raise _unreadable(name, error or type(error).__name__) from error


def _data_rows(name: str, header: list[str], rows: Rows, n_chosen: int, short: list[int]) -> Rows:
    """Rows of the header's width, without repeats of the header. Padded rows are listed in `short`."""
    width, keys = len(header), [key(title) for title in header if not title.startswith("unnamed_")]
    limit = min(MAX_LINES, MAX_CELLS // max(1, n_chosen))
    named = next((i for i, title in enumerate(header) if not title.startswith("unnamed_")), 0)
    titles = {title.casefold() for title in header}
    for count, (number, row) in enumerate(rows):
        if count == limit:
            require_size(name, count + 1, n_chosen, MAX_LINES)
        if len(row) < width:
            short.append(number)
            row += [""] * (width - len(row))
        elif any(map(str.strip, row[width:])):
            raise UserError(
                f"Row {number} of {name} has {len(row)} cells, but the header has {width}. Give every "
                "column a header, and put quotes around cells that hold the separator."
            )
        # Files that were joined end to end repeat their header, byte-order mark and all.
        if row[named].strip("\ufeff ").casefold() in titles:
            row_keys = list(filter(None, map(key, row)))
            if row_keys == keys:
                continue
            if len(set(row_keys) & set(keys)) > max(2, len(keys) / 2):
                raise UserError(
                    f"Row {number} of {name} is a second header, whose columns differ from the first's. "
                    "Give all parts of the table the same columns, in the same order."
                )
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


def _of_rows(
    name: str,
    lines: Iterable[list[str]],
    reading: Reading,
    known: Set[str],
    size: int = 0,
    posted: bool = False,
) -> Opened | None:
    """None if there is nothing in them. A posted row of blanks stays, since replies go by position."""
    rows: Rows = (
        (number, row)
        for number, row in enumerate(lines, start=1)
        if (any(map(str.strip, row)) or (posted and len(row) > 1)) and not row[0].startswith("```")
    )
    top = list(islice(rows, SAMPLE_ROWS + max(reading.header, default=0)))
    if not any(tidy(cell) for _, row in top for cell in row):
        return None
    header, header_rows, start = find_header(top, name, reading.header, known)
    require_size(name, 0, len(header))

    def load(chosen: list[str]) -> RawTable:
        wanted, short = set(chosen), list[int]()
        positions = [i for i, title in enumerate(header) if title in wanted]
        body = _data_rows(name, header, chain(top[start:], rows), len(positions), short)
        numbers, columns = _to_columns(body, positions)
        table = RawTable.of_columns(name, [header[i] for i in positions], columns, numbers)
        notes = [
            f"{name}: {len(short)} rows end early, first row {row}; the rest is blank." for row in short[:1]
        ]
        return table.noting(*notes)

    first_cells = [next(filter(str.strip, row), "") for _, row in top[start:]]
    return Opened(name, header, reading.changed(header=header_rows), load, first_cells, size)


def _of_dataset(name: str, dataset: datasets.Dataset, reading: Reading) -> Opened:
    header, size, load = dataset
    return Opened(name, header, reading, partial(_by_library, name, load), size=size)


def _of_sheet(name: str, cells: list[list], merges: list, reading: Reading, known: Set[str]) -> Opened | None:
    """Below the header, a cell that is merged downwards stands in each of its rows."""

    def opened() -> Opened | None:
        return _of_rows(
            name, ([cell_text(cell) for cell in row] for row in cells), reading, known, len(cells)
        )

    if not (plain := opened()) or not merges:
        return plain
    for (top, column), (bottom, _) in merges:
        if top >= max(plain.reading.header):
            for row in cells[top + 1 : bottom + 1]:
                row[column : column + 1] = cells[top][column : column + 1]
    return opened()


def _sheets(path: Path, name: str, reading: Reading, known: Set[str]) -> dict[str, Opened | None]:
    """A workbook's sheets or an R file's tables. Hidden and empty ones are None, unless asked for."""
    if path.suffix.lower() in datasets.R_FILES:
        frames = datasets.r_tables(path)
        return {title: _of_dataset(name, datasets.in_memory(name, f), reading) for title, f in frames.items()}
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    sheets: dict[str, Opened | None] = {}
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    for about in book.sheets_metadata:
        shown = about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet
        sheets[about.name] = None
        if key(about.name) == key(reading.sheet) if reading.sheet else shown:
            has_merges = path.suffix.lower() != ".ods"
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=has_merges)
            require_size(name, sheet.height, sheet.width, MAX_LINES)
            merges = sheet.merged_cell_ranges if has_merges else []
            sheets[about.name] = _of_sheet(
                name, sheet.to_python(skip_empty_area=False), merges, reading, known
            )
    return sheets


def _chosen_sheets(
    name: str, sheets: dict[str, Opened | None], reading: Reading, known: Set[str], earlier: Set[str]
) -> tuple[list[str], Question | None]:
    """The sheet that was asked for, or those that training read, or the one with the expected columns."""
    filled = {title: sheet for title, sheet in sheets.items() if sheet}
    if reading.sheet:
        if not (named := [title for title in sheets if key(title) == key(reading.sheet)]):
            raise UserError(f"{name} has no sheet '{reading.sheet}'. It has {some(list(sheets))}.")
        return [title for title in named if title in filled], None
    expected = {title: len(known & set(map(key, sheet.header))) for title, sheet in filled.items()}
    if again := [title for title in filled if title in earlier and expected[title]]:
        return again, None
    if not any(expected.values()):
        expected = {title: len(known & set(map(key, sheet.first_cells))) for title, sheet in filled.items()}
    fitting = [title for title in filled if expected[title] == max(expected.values())]
    fitting = [t for t in fitting if filled[t].size >= _FEWEST_ROWS and len(filled[t].header) > 1] or fitting
    answers = [
        Answer({"sheet": t}, f"{filled[t].size:,} rows, {len(filled[t].header):,} columns") for t in fitting
    ]
    text = f"Which sheet of {name} is to be read? {len(fitting)} could be."
    return fitting[:1], Question(text, answers, name) if len(fitting) > 1 else None


def open_tables(
    content: Content,
    name: str,
    reading: Reading,
    known: Set[str],
    asked: list[Question],
    earlier: Iterable[Reading] = (),
) -> list[Opened]:
    """The file's table. `known` are the keys of the names that it is expected to have.

    `earlier` is how training read its tables. Where two were sheets of one workbook, both are opened again.
    """
    if isinstance(content, pd.DataFrame):
        return [_of_dataset(name, datasets.in_memory(name, content), reading)]
    suffix = content.suffix.lower() if isinstance(content, Path) else ".csv"
    if isinstance(content, Path) and not content.is_file():
        raise UserError(f"There is no file {content}.")
    if suffix in _OTHER_FORMATS:
        raise UserError(
            f"{name} is a {suffix} file. Give the table itself, such as a CSV file or a workbook."
        )
    call = partial(_by_library, name)
    if suffix in (".parquet", ".pq"):
        return [_of_dataset(name, call(datasets.parquet, name, content), reading)]
    if suffix in datasets.STATISTICS:
        return [_of_dataset(name, call(datasets.statistics, name, content, reading.encoding), reading)]
    if suffix in _WORKBOOKS or suffix in datasets.R_FILES:
        sheets = call(_sheets, content, name, reading, known)
        titles, question = _chosen_sheets(name, sheets, reading, known, {r.sheet or "" for r in earlier})
        asked += [question] if question else []
        tables = [_as_one_of(sheets, title, noted=len(titles) == 1 and not reading.sheet) for title in titles]
    else:
        legacy = next((r.encoding for r in earlier if r.encoding and not r.encoding.startswith("utf")), None)
        with _explained(name):
            separators = "".join(r.separator or "" for r in earlier)
            rows, reading = text_rows(
                content, name, reading.changed(encoding=reading.encoding or legacy), separators
            )
            opened = _of_rows(name, rows, reading, known, posted=isinstance(content, bytes))
        tables = [opened] if opened else []
    if not tables:
        raise UserError(f"{name} is empty. Export it again.")
    return tables


def _as_one_of(sheets: dict[str, Opened], title: str, noted: bool) -> Opened:
    sheet = sheets[title]
    if len(sheets) == 1:
        return sheet
    note = f"{sheet.name}: of its {len(sheets)} sheets, only '{title}' was read."
    return replace(sheet, reading=sheet.reading.changed(sheet=title), notes=(note,) if noted else ())


def open_table(path: Path) -> Opened:
    """A plain table of adml's or the user's, such as an allow-list or a list of edges."""
    return open_tables(path, path.name, Reading(), set(), [])[0]
