"""Writing a cohort file for the user's tables."""

import logging
import os
import textwrap
from collections.abc import Sequence
from pathlib import Path

import yaml

from adml.data.building.build import build
from adml.data.cohort import Cohort, safe_name
from adml.data.reading.cells import key, matching
from adml.data.reading.files import read_header
from adml.data.reading.raw_table import no_column
from adml.data.source import PERSON_ID, detect_format
from adml.data.spec import CohortSpec
from adml.errors import UserError

_LABELS = ("diagnosis", "dx", "label", "class", "group", "status", "outcome", "target")
_STUDY_HINTS = {
    "nacc": [
        "diagnosis: case-control  # CN against MCI or dementia due to AD; 'stages' gives CN, MCI and AD",
        "visits: first  # each person's first usable visit, or 'all'",
        "max_gap_days: 183  # between a scan and its visit",
        "# items: my_items.csv  # your edited copy of adml/data/files/nacc_items.csv, the allow-list",
    ],
    "adni": [
        "visits: first  # each person's first usable visit, or 'all'",
        "# classes: [CN, AD]  # to keep two of CN, MCI and AD",
        "# ADNI assigns its groups from cognitive scores. To use them anyway, allow mmse and cognition.",
    ],
}


def _setting(name: str, value: object, comment: str = "") -> str:
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=10**6).strip()[1:-1]
    return f"{name}: {text}" + (f"  # {comment}" if comment else "")


def _comment(text: str) -> list[str]:
    return textwrap.wrap(" ".join(text.split()), 108, initial_indent="# ", subsequent_indent="#   ")


def _findings(cohort: Cohort) -> list[str]:
    summary = cohort.summary()
    counts = ", ".join(f"{count} {name}" for name, count in summary["classes"].items())
    found = [f"Found {summary['subjects']} subjects in {summary['rows']} rows: {counts}."]
    for modality in cohort.layout.modalities:
        graph = (
            f"the {modality.atlas} atlas" if modality.atlas else "domains" if modality.domains else "the data"
        )
        found.append(f"Modality {modality.name}: {len(modality.columns)} columns, with a graph from {graph}.")
    found += [f"Dropped {count} rows: {reason}." for reason, count in cohort.dropped.items()]
    for reason in dict.fromkeys(cohort.left_out.values()):
        columns = [column for column, why in cohort.left_out.items() if why == reason]
        more = f" and {len(columns) - 6} more" if len(columns) > 6 else ""
        found.append(f"Left out ({reason}): {', '.join(columns[:6])}{more}.")
    return [*found, *cohort.notes[:10]]


def _label(given: str | None, columns: list[str], files: str) -> str:
    for name in [given] if given else _LABELS:
        if found := matching([name], columns):
            return found[0]
    if given:
        raise no_column(files, given, columns)
    raise UserError("No column is named like a diagnosis. Name the one to predict with --label.")


def describe(
    files: Sequence[Path],
    *,
    folder: Path,
    label: str | None = None,
    positive: str | None = None,
    id: str | None = None,
    site: str | None = None,
) -> str:
    """The text of a cohort file to keep in `folder`. What would stop a run is said at its top, and logged."""
    if not files:
        raise UserError("Name at least one file.")
    headers = [read_header(Path(file)) for file in files]
    columns = [column for header in headers for column in header]
    format = detect_format(headers)
    name = safe_name(Path(files[0]).stem) if format == "table" else format
    if format == "table" or label:
        label = _label(label, columns, " + ".join(Path(file).name for file in files))
    if format == "table":
        ids = sorted(
            (c for c in columns if PERSON_ID.fullmatch(key(c)) and c != label), key=lambda c: key(c) == "id"
        )
        id = id or next(iter(ids), None)
        site = site or next(iter(matching(["site", "site_id", "centre", "center"], columns)), None)
    spec = CohortSpec(
        name=name, tables=list(files), format=format, label=label, positive=positive, id=id, site=site
    )
    try:
        cohort = build(spec)
        findings, classes = _findings(cohort), list(cohort.classes)
    except UserError as error:
        logging.getLogger(__name__).warning("To settle before running: %s", error)
        findings, classes = [f"TO SETTLE BEFORE RUNNING: {error}"], []

    lines = [line for finding in findings for line in _comment(finding)]
    lines += [
        "",
        _setting("name", name, "of the experiment and the registered models"),
        _setting("format", format),
    ]
    paths = [Path(os.path.relpath(file, folder)).as_posix() for file in files]
    lines += [_setting("tables", paths, "relative to this file")]
    optional = {
        "label": (label, "the column to predict"),
        "id": (id, "the person: tables are joined on it, and no one is on both sides of a split"),
        "site": (site, "never a feature; for results by site"),
    }
    for setting, (value, comment) in optional.items():
        if value or format == "table":
            lines.append(_setting(setting, value, comment) if value else f"# {setting}: COLUMN  # {comment}")
    if positive or (format == "table" and len(classes) == 2):
        lines.append(_setting("positive", positive or classes[-1], "the affected class"))
    elif format == "table":
        order = classes or ["CN", "MCI", "AD"]
        lines.append(
            "# " * (not classes) + _setting("classes", order, "least to most affected; others are dropped")
        )
    lines += _STUDY_HINTS.get(
        format, ["# missing: {MMSE: [88, 99]}  # codes that mean blank; '*' is every column"]
    )
    lines += [
        "exclude: []  # columns to leave out",
        "allow: []  # columns to use although they were left out",
    ]
    if format == "table":
        lines += ["# modalities:  # to arrange the columns yourself", "#   clinical: {columns: [age, sex]}"]
        lines += ["#   regions: {columns: ['roi_*'], edges: edges.csv}"]
    return "\n".join(lines) + "\n"
