"""Which rows of a cohort file's tables are its subjects."""

import re

import numpy as np

from adml.data.building.columns import draft_recipe
from adml.data.building.guards import ask_for_id
from adml.data.building.labels import check_classes, with_classes
from adml.data.reading.cells import key, matching, parse_numbers
from adml.data.reading.files import read_header
from adml.data.reading.raw_table import RawTable, no_column
from adml.data.source import STUDIES, VISIT, Source, detect_format
from adml.data.spec import CohortSpec
from adml.data.studies import adni, nacc
from adml.data.studies.atlas import FILES
from adml.data.studies.items import Item, read_items
from adml.data.studies.regions import freesurfer_corner
from adml.errors import UserError


def with_study_defaults(spec: CohortSpec) -> tuple[CohortSpec, dict[str, Item]]:
    """The settings that follow from the files' format, and its allow-list. The label's table goes first."""
    headers = {path: read_header(path) for path in spec.tables}
    everything = [column for header in headers.values() for column in header]
    spec = spec.model_copy(update={"format": spec.format or detect_format(list(headers.values()))})
    spec.tables = sorted(headers, key=lambda path: not matching([spec.label or ""], headers[path]))
    if spec.id and not matching([spec.id], everything):
        raise no_column(" + ".join(path.name for path in headers), spec.id, everything)
    if not (study := STUDIES.get(spec.format or "")):
        if not spec.label:
            raise UserError(f"Name the column of {spec.tables[0].name} to predict, with --label or 'label:'.")
        return spec, read_items(spec.items) if spec.items else {}
    items = read_items(spec.items or FILES / f"{spec.format}_items.csv")
    # Allowing a domain allows those of its items that the files have.
    domains = {name: [i.name for i in items.values() if name in i.domains] for name in spec.allow}
    spec.allow = [c for name, own in domains.items() for c in matching(own, everything) or [name]]
    spec.site = spec.site or next(iter(matching([study.SITE], everything)), None)
    spec.id = spec.id or next(iter(matching([study.ID], everything)), None)
    spec.credit = spec.credit or study.CREDIT
    return spec, items


def _named(spec: CohortSpec) -> list[str]:
    """The columns and patterns that the cohort file asks to be read."""
    single = [spec.label, spec.site, spec.visit, *spec.covariates.values()]
    in_modalities = [pattern for modality in spec.modalities.values() for pattern in modality.patterns]
    return [*filter(None, single), *spec.allow, *spec.include, *in_modalities]


def _visit_number(visit: str) -> float:
    """3, m06, y1 and ses-02 in their order; a baseline or screening visit first."""
    digits = re.search(r"\d+(\.\d+)?", visit)
    return float(digits[0]) * (12 if visit.startswith("y") else 1) if digits else -1.0


def _with_people(table: RawTable, spec: CohortSpec) -> RawTable:
    if "id" not in table.keys:
        return table.with_keys(id=np.arange(1, len(table) + 1).astype(str), person=np.arange(len(table)))
    given = spec.id or len(spec.tables) > 1 or freesurfer_corner([table.id_column or ""])
    if given:
        table = table.drop(table.keys["id"].isna(), "no id")
    ids = table.ids()
    people = table.keys.get("person", ids).str.casefold()
    if not given and not people.is_unique:
        raise ask_for_id(table.id_column or "id")
    return table.with_keys(id=ids, person=people)


def _with_label(table: RawTable, spec: CohortSpec) -> RawTable:
    if spec.format == "nacc" and not spec.label:
        return nacc.diagnose(table, stages=spec.diagnosis == "stages")
    if spec.format == "adni" and (not spec.label or matching([spec.label], adni.DIAGNOSES)):
        return adni.diagnose(table, spec.label)
    column = table.column(spec.label or "")
    table.require_agreement([column])
    label = table.text(column)
    if label.isna().all():
        raise UserError(f"The label column '{column}' of {table.origin[column]} is blank in every row.")
    codes = [code for pattern, own in spec.missing.items() if matching([pattern], [column]) for code in own]
    return table.with_keys(label=label.mask(np.isin(parse_numbers(label), codes)))


def read_subjects(spec: CohortSpec, items: dict[str, Item]) -> tuple[RawTable, Source]:
    """The joined rows that have an id, a person and a class, and how they were read."""
    source = Source(
        **spec.model_dump(include={"format", "id", "visit", "id_pattern", "decimal", "max_gap_days"}),
        keep=[*(item.name for item in items.values()), *_named(spec), spec.id or ""],
        not_ids=[*filter(None, [spec.label, spec.site]), *spec.exclude, *spec.allow],
    )
    table = source.read(spec.tables)
    for name in [*_named(spec), *spec.exclude, *spec.text, *spec.missing]:
        if not table.find(name) and not matching([name], table.origin):
            raise no_column(table.name, name, list(table.origin))
    if spec.label and key(spec.label) in (key(spec.id or ""), key(spec.site or "")):
        raise UserError(f"Column '{spec.label}' cannot be the label and also the id or the site.")
    # Without an id column, a row's id is its place in the file, so it is settled before any row goes.
    numbered = "id" not in table.keys
    for column in table.cells.columns.difference(matching(spec.exclude, table.origin)) if numbered else ():
        if VISIT.fullmatch(key(column)) and table.cells[column].nunique() > 1:
            raise UserError(
                f"Column '{column}' numbers visits, so people may repeat. Name the column that identifies "
                f"them with --id. If every row is another person, pass --exclude {column}."
            )
    table = _with_people(table, spec) if numbered else table
    table = with_classes(_with_label(table, spec), spec.classes)
    table = table if numbered else _with_people(table, spec)
    for name, wanted in spec.include.items():
        column = table.column(name)
        recipe, _ = draft_recipe(table, [column], spec, source, items)
        values = parse_numbers(recipe.recode(table.cells[[column]])[column])
        table = table.drop(
            ~((values >= wanted.min) & (values <= wanted.max)), f"{column} not in the included range"
        )
    by_default = spec.visits is None and spec.format in STUDIES and "visit" in table.keys
    if (spec.visits == "first" or by_default) and not table.keys["person"].is_unique:
        if "visit" not in table.keys:
            raise UserError(
                "'visits: first' needs the column that numbers the visits. Name it with 'visit:'."
            )
        rank = table.keys["visit"].map(_visit_number, na_action="ignore").astype(float)
        table = table.drop(~table.first_of_each(table.keys["person"], rank), "later visit of the same person")
    check_classes(table.keys["label"], spec.label or "diagnosis")
    return table, source
