"""Tables that are not one row per subject: transposed, long, or with totals below."""

import re
from collections.abc import Set
from dataclasses import replace

import numpy as np
import pandas as pd

from adml.data.questions import Answer, Question, some
from adml.data.reading.cells import cell_text, fold, key, one_spelling, spelling, tidy, to_text
from adml.data.reading.files import require_size
from adml.data.reading.numbers import unit_name
from adml.data.reading.raw_table import RawTable, groups_of
from adml.data.reading.settings import Reading
from adml.data.reading.visits import DATE, VISIT, names_a_visit
from adml.errors import UserError, did_you_mean

SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "median", "sd", "std", "stdev"}

# The usual headers of a long table's two columns, the likeliest first.
_NAMES = (
    *(
        "assay",
        "analyte",
        "variable",
        "parameter|param(cd)?",
        "(bio)?marker",
        "protein",
        "gene",
        "metabolite",
    ),
    *(
        "measure(ment)?|feature|item",
        "(lb|lab_?)?test(cd)?",
        "region|roi|structure|structname",
        "target|name|key",
    ),
)
_VALUES = (
    "npx",
    "value|aval|lbstresn",
    "result|lborres",
    "conc(entration)?",
    "level|score|intensity|abundance|expression",
)
_OCCASIONS = re.compile(r".*(visit|wave|phase|period|time|round|occasion|event|session|follow|month|year).*")
_UNITS = ("unit", "units", "lbstresu", "lborresu")
_SIGNS = ("operator", "comparator", "qualifier", "sign")
_MOST_LONG_COLUMNS = 40


def is_transposed(table: RawTable, known: Set[str], ids: Set[str]) -> bool:
    """Whether the first column holds the expected names, or the header the ids of another table."""
    if table.cells.shape[1] < 2:
        return False
    header, first = set(map(key, table.cells.columns[1:])), table.cells.iloc[:, 0]
    if 2 * len(header & ids) > len(header) > 1:
        return len(header & ids) > len(ids & set(map(key, first.tolist())))
    if header & known or (first.duplicated().sum() > len(first) / 4):
        return False
    return bool(known & set(map(key, first.tolist())))


def transposed(table: RawTable, id_name: str) -> RawTable:
    """A table with a column per subject, turned. A subject's "row" is then its column in the file."""
    names = [tidy(cell_text(name)) or f"unnamed_{i + 2}" for i, name in enumerate(table.cells.iloc[:, 0])]
    body = table.cells.iloc[:, 1:]
    require_size(table.name, body.shape[1], len(names))
    rows = [[cell_text(cell) for cell in row] for row in body.to_numpy(dtype=object)]
    corner = "unnamed_1" if key(id_name) in map(key, names) else id_name
    numbers = range(2, body.shape[1] + 2)
    turned = RawTable.of_columns(table.name, [corner, *names], [list(body.columns), *rows], numbers)
    return replace(turned, was_transposed=True, notes=table.notes)


def _by_name(patterns: tuple[str, ...], columns: list[str]) -> str | None:
    named = (c for pattern in patterns for c in columns if re.fullmatch(f"({pattern})(_?(name|id))?", key(c)))
    return next(named, None)


def _subjects(table: RawTable) -> np.ndarray:
    """A code for each person, or for each of their visits."""
    keys = [name for name in ("id", "visit", "occasion") if name in table.keys]
    return groups_of(*(table.keys[name].str.casefold() for name in keys))


def long_columns(table: RawTable, reading: Reading, known: Set[str], asked: list[Question]) -> dict[str, str]:
    """The settings of a long table, which has a row for each subject and measure; none for any other."""
    given = reading.shape == "long" or reading.names_from or reading.values_from
    if not given and (reading.shape or table.cells.shape[1] > _MOST_LONG_COLUMNS):
        return {}
    subject = _subjects(table)
    if not given and len(table) < 1.5 * (subject.max() + 1):
        return {}
    others = [c for c in table.cells.columns if c not in (table.id_column, table.visit_column)]
    filled = table.filled(others)
    varying = [c for c in others if filled[c].groupby(subject).nunique().max() > 1]
    numeric = [c for c in varying if np.isfinite(table.numbers(c)).sum() > filled[c].count() / 2]

    def may_name(column: str) -> bool:
        distinct, pairs = filled[column].nunique(), groups_of(subject, filled[column]).max() + 1
        shared = subject.max() == 0 or distinct <= len(table) * 2 / 3
        return shared and (pairs > 0.9 * len(table) or column == _by_name(_NAMES[:-1], [column]))

    def holds_occasions(column: str) -> bool:
        text = table.text(column).dropna().drop_duplicates()
        dated = text.str.fullmatch(DATE).mean() > 0.5
        named = _OCCASIONS.fullmatch(key(column)) or VISIT.fullmatch(key(column))
        return bool(named or dated or text.map(names_a_visit).mean() >= 0.5)

    candidates = [c for c in varying if may_name(c) and key(c) not in known]
    usual = table.column(reading.names_from) if reading.names_from else _by_name(_NAMES, candidates)
    names = usual or next((c for c in candidates if c not in numeric and not holds_occasions(c)), None)
    numeric = [column for column in numeric if column != names]
    values = table.column(reading.values_from) if reading.values_from else _by_name(_VALUES, numeric)
    if given and not (names and (values or numeric)):
        raise UserError(
            f"Name the two columns of the long table {table.name}: 'names_from:', 'values_from:'."
        )
    if not names or not (values or 1 <= len(numeric) <= 3 or given or (usual and numeric)):
        return {}
    settled = usual or given or (values and filled[names].nunique() > 2) or filled[names].nunique() >= 8
    if not settled or not (values or len(numeric) == 1):
        answers = [
            Answer({"names_from": names, "values_from": c}, f"if they are measures, with values in '{c}'")
            for c in ([values] if values else numeric)
        ]
        answers.append(Answer({"shape": "wide"}, "if each row is a visit or a sample of its own"))
        text = f"In {table.name}, a person has a row for each value of '{names}'. What are those?"
        asked.append(Question(text, answers, table.name))
    return {"shape": "long", "names_from": names, "values_from": values or numeric[0]}


def units_of(table: RawTable, reading: Reading) -> dict[str, list[str]]:
    """The units that a long table gives each measure, by the key of its name."""
    if not (column := table.find(*_UNITS)):
        return {}
    names = to_text(table.worded(table.column(reading.names_from or "")))
    pairs = pd.DataFrame({"name": names, "unit": table.text(column)}).dropna().drop_duplicates()
    by_measure: dict[str, set[str]] = {}
    for name, unit in pairs.itertuples(index=False):
        by_measure.setdefault(key(name), set()).add(unit_name(unit))
    return {name: sorted(units) for name, units in by_measure.items()}


def _full_values(table: RawTable, reading: Reading, trained_units: dict[str, list[str]]) -> pd.Series:
    """The values with any sign such as '<' from a column beside them, and their unit where it varies."""
    values, file_units = table.cells[table.column(reading.values_from or "")], units_of(table, reading)
    for name, units in file_units.items():
        if others := set(units) - set(trained_units.get(name, units)):
            raise UserError(
                f"'{name}' was in {' or '.join(trained_units[name])} in training, but {table.name} has it in "
                f"'{min(others)}'. Convert it."
            )
    if mixed := {
        name for name, units in (file_units | trained_units).items() if len(units) > 1 and name in file_units
    }:
        text, unit = values.map(cell_text).astype("str"), table.text(table.find(*_UNITS) or "").fillna("")
        names = to_text(table.worded(table.column(reading.names_from or ""))).map(key)
        values = text.mask(names.isin(mixed) & text.str.contains(r"\d$"), text + " " + unit)
    if column := table.find(*_SIGNS):
        text, sign = values.map(cell_text).astype("str"), table.text(column).fillna("")
        values = text.mask(sign.str.fullmatch("[<>]=?|[≤≥]") & text.str.match(r"[-\d.]"), sign + text)
    return values


def widened(
    table: RawTable, reading: Reading, expected: list[str], trained_units: dict[str, list[str]]
) -> RawTable:
    """A long table with a column for each measure. `expected` measures that it lacks are blank."""
    names_from, values_from = table.column(reading.names_from or ""), table.column(reading.values_from or "")
    table = table.drop(table.keys["id"].isna() | table.text(names_from).isna(), "no id, or no measure named")
    subject, values = _subjects(table), _full_values(table, reading, trained_units)
    measure, names = pd.factorize(one_spelling(to_text(table.worded(names_from))))
    require_size(table.name, subject.max() + 1, len(names))
    cells = pd.DataFrame({"subject": subject, "measure": measure, "value": values})
    cells = cells[table.filled([values_from])[values_from].notna()].drop_duplicates()
    if len(twice := cells.index[cells.duplicated(["subject", "measure"])]):
        raise UserError(
            f"{table.where(values_from, twice[0]).capitalize()} is a second value of "
            f"'{names[measure[twice[0]]]}' for one person. Keep one, or name the column that tells visits "
            "apart with 'visit:'."
        )
    source_row = np.full((len(names), subject.max() + 1), -1)
    source_row[cells["measure"], cells["subject"]] = cells.index
    wide = {name: values.array.take(rows, allow_fill=True) for name, rows in zip(names, source_row)}

    # A column that has one value for each subject, such as the label, stays.
    used = (names_from, values_from, table.find(*_UNITS), table.find(*_SIGNS))
    others = table.filled([c for c in table.cells.columns if c not in used])
    keys = [table.id_column, table.visit_column]
    steady = [c for c in others if c in keys or others[c].groupby(subject).nunique().max() <= 1]
    kept = others[steady].groupby(subject).first()
    present = set(map(key, [*wide, *steady]))
    absent = [name for name in expected if key(name) not in present]
    for name in sorted(set(wide) - set(expected)) if absent else ():
        if key(name) not in map(key, expected) and (hint := did_you_mean(name, absent)):
            raise UserError(f"The model knows no measure '{name}', which {table.name} has.{hint}")
    wide |= dict.fromkeys(absent, np.full(len(kept), np.nan))
    first = table.take(np.unique(subject, return_index=True)[1])
    columns = [*(column for _, column in kept.items()), *map(pd.Series, wide.values())]
    turned = RawTable.of_columns(table.name, [*steady, *wide], columns, first.rows.iloc[:, 0])
    note = f"{table.name} is long: {len(names):,} measures in '{names_from}', with values in '{values_from}'."
    if varying := [column for column in others if column not in steady]:
        note += f" Not read, since they vary with the measure: {some(varying)}."
    return replace(first, cells=turned.cells, origin=turned.origin).noting(note)


def _is_summary(table: RawTable, row: int) -> bool:
    """'Average' may be an answer. It marks totals only among ids or numbers, or where the row adds up."""
    cells = {column: spelling(cell) for column, cell in table.cells.iloc[row].items()}
    column = next((c for c, cell in cells.items() if fold(cell).rstrip(":") in SUMMARIES), None)
    if column is None:
        return False
    if column == table.id_column and len(cells[column]) <= 3:  # ids may be initials, such as SD
        return bool(table.text(column)[:row].str.contains(r"\d").mean() > 0.5)
    if column == table.id_column or np.isfinite(table.numbers(column)[:row]).mean() > 0.5:
        return True
    if row < 3 or fold(cells[column]) in set(table.text(column)[:row].str.casefold()):
        return False
    adds_up = []
    for other, cell in cells.items():
        if other != column and cell:
            numbers = table.numbers(other)
            above = numbers[:row][np.isfinite(numbers[:row])]
            rounding = 0.51 * 10.0 ** -len("".join(re.split("[.,]", cell)[1:][-1:]))
            sums = np.array([above.sum(), above.mean(), np.median(above)] if len(above) else [])
            adds_up.append(np.isclose(sums, numbers[row], rtol=1e-6, atol=rounding).any())
    return bool(adds_up) and all(adds_up)


def without_totals(table: RawTable) -> RawTable:
    end = len(table)
    while end > 1 and _is_summary(table, end - 1):
        end -= 1
    return table.drop(np.arange(len(table)) >= end, "row of totals")
