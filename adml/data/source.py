"""Reading raw files into one joined table: the same way for training and for prediction."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from adml.data.building.decimals import with_decimal_points
from adml.data.reading.cells import key
from adml.data.reading.files import read_table
from adml.data.reading.join import join
from adml.data.reading.raw_table import RawTable
from adml.data.studies import adni, nacc
from adml.data.studies.regions import freesurfer_corner, from_freesurfer
from adml.errors import UserError, did_you_mean

Format = Literal["table", "nacc", "adni"]
STUDIES = {"nacc": nacc, "adni": adni}

_PERSON = "subj|subject|sub|patient|pat|participant|person|individual"
PERSON_ID = re.compile(rf"({_PERSON})([_.-]?(id|no|nr|num|number|code))?|(pt|r|p|nacc|e)_?id|id|mrn")
VISIT = re.compile(r"(visit|session|timepoint|time_point)(_?(id|no|num|number|code))?|viscode2?")


def detect_format(headers: list[list[str]]) -> Format:
    if any(map(nacc.is_main, headers)):
        return "nacc"
    return "adni" if any(map(adni.is_main, headers)) else "table"


class Source(BaseModel):
    """How files are read and joined."""

    format: Format = "table"
    id: str | None = None
    visit: str | None = None
    id_pattern: str | None = None
    decimal: Literal[".", ","] | None = None
    max_gap_days: int = 183
    keep: list[str] = []  # the columns to read from a study's own files, besides their keys and regions
    not_ids: list[str] = []  # columns that are not the id, whatever their name suggests

    def read(self, paths: Sequence[Path]) -> RawTable:
        if not paths:
            raise UserError("Name at least one file.")
        paths = [Path(path) for path in paths]
        names = [path.name for path in paths]
        names = [name if names.count(name) == 1 else f"{name} (file {i + 1})" for i, name in enumerate(names)]
        tables = [self._read_one(path, name, joining=len(paths) > 1) for path, name in zip(paths, names)]
        if study := STUDIES.get(self.format):
            tables.sort(key=lambda table: not study.is_main(list(table.origin)))
        joined = tables[0]
        for table in tables[1:]:
            joined = join(joined, table, self.max_gap_days)
        return joined

    def _read_one(self, path: Path, name: str, joining: bool) -> RawTable:
        study = STUDIES.get(self.format)
        table = read_table(path, lambda header: study.choose(header, self.keep) if study else header, name)
        if corner := freesurfer_corner(table.cells.columns):
            table = from_freesurfer(table, corner)
        elif column := table.find(self.id) or self._likely_id(table, joining):
            table = replace(table, id_column=column).with_keys(id=table.text(column))
        table = with_decimal_points(table, self.decimal, verbatim={table.id_column})
        if study:
            table = study.prepare(table, self.max_gap_days, joining)
        likely = sorted(c for c in table.cells.columns if not study and VISIT.fullmatch(key(c)))
        if column := table.find(self.visit, *likely):
            table = table.with_keys(visit=table.text(column).str.casefold())
        if "id" not in table.keys:
            if joining:
                hint = did_you_mean(self.id or "id", table.origin)
                raise UserError(f"{name} has no column of ids to join on. Name it with --id or 'id:'.{hint}")
        elif self.id_pattern:
            ids = table.keys["id"]
            table = table.with_keys(id=ids.str.extract(f"({self.id_pattern})")[0].fillna(ids))
        return table

    def _likely_id(self, table: RawTable, joining: bool) -> str | None:
        """A column named like a person's id, with many values. A bare 'id' may be the row's: it is last."""
        ruled_out = set(map(key, self.not_ids))
        named = [c for c in table.cells.columns if PERSON_ID.fullmatch(key(c)) and key(c) not in ruled_out]
        named = [c for c in named if joining or table.cells[c].nunique() >= min(10, len(table) / 4)]
        ranked = sorted(named, key=lambda column: (key(column) == "id", key(column)))
        return table.find(*ranked, "unnamed_1" if joining else None)
