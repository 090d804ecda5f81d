"""Who was studied, who was not, and what is missing."""

import numpy as np

from adml.data.cohort import Cohort
from adml.evaluation.subgroups import MIN_PEOPLE, is_continuous, levels, one_per_person
from adml.report.document import Section
from adml.report.evidence import Evidence
from adml.report.tables import Cell, Share, Table, Undefined

COVARIATES = {"age": "Age", "sex": "Sex", "apoe4": "APOE4", "site": "Site"}
ROWS_ON_PAGE = 8


def _classes(cohort: Cohort) -> list[np.ndarray]:
    """The rows of each class, then all rows."""
    return [*(np.flatnonzero(cohort.y == name) for name in cohort.classes), np.arange(len(cohort.y))]


def _flow(cohort: Cohort) -> Table:
    rows: list[list[Cell]] = [[f"Dropped: {reason}", n] for reason, n in cohort.dropped.items()]
    return Table("flow", "Rows dropped and kept.", ["Step", "Rows"], [*rows, ["Kept", len(cohort.y)]])


def _characteristics(cohort: Cohort) -> Table:
    visits = _classes(cohort)
    people = [rows[one_per_person(cohort.groups[rows])] for rows in visits]
    rows: list[list[Cell]] = [["Subjects", *map(len, people)]]
    caption = "Subjects by class."
    if len(people[-1]) < len(visits[-1]):
        rows.append(["Rows (visits)", *map(len, visits)])
        caption += " Each is described by one visit; someone whose class changed counts under each class."
    for name, values in cohort.covariates.items():
        title = COVARIATES[str(name)]
        if is_continuous(values):
            known = [values.iloc[group].dropna() for group in people]
            too_few = Undefined(f"Fewer than {MIN_PEOPLE} subjects have a value.")
            cells = [
                f"{group.mean():.1f} ({group.std():.1f})" if len(group) >= MIN_PEOPLE else too_few
                for group in known
            ]
            rows.append([f"{title}, mean (SD)", *cells])
        else:
            for level, mask in levels(values, cohort.groups).items():
                rows.append(
                    [
                        f"{title}: {level}",
                        *(f"{mask[group].sum():,} ({mask[group].mean():.0%})" for group in people),
                    ]
                )
    return Table("characteristics", caption, ["Characteristic", *cohort.classes, "All"], rows)


def _missing(cohort: Cohort) -> list[str | Table]:
    blank = cohort.X[cohort.layout.columns].isna()
    shares = blank.mean().sort_values(ascending=False, kind="stable")
    if not shares.any():
        return ["No feature value is missing."]

    def by_class(columns: list[str]) -> list[Cell]:
        cells = blank[columns].to_numpy()
        return [Share(cells[rows].mean()) for rows in _classes(cohort)]

    classes = [*cohort.classes, "All"]
    modalities: list[list[Cell]] = [
        [m.name, len(m.columns), *by_class(m.columns)] for m in cohort.layout.modalities
    ]
    columns: list[list[Cell]] = [[name, *by_class([name])] for name in shares.index[shares > 0]]
    return [
        Table(
            "missing_by_modality",
            "Missing values by modality. Where classes differ, a model can learn from the blanks themselves.",
            ["Modality", "Columns", *classes],
            modalities,
        ),
        Table(
            "missing_by_column",
            "Missing values by column, most first.",
            ["Column", *classes],
            columns,
            on_page=ROWS_ON_PAGE,
        ),
    ]


def cohort(evidence: Evidence) -> Section:
    studied = evidence.cohort
    section = Section("Cohort", [*filter(None, [studied.extra_text()]), *studied.notes])
    section.blocks.append(_flow(studied) if studied.dropped else "No row of these classes was dropped.")
    section.blocks += [_characteristics(studied), *_missing(studied)]
    if studied.left_out:
        rows: list[list[Cell]] = [[column, reason] for column, reason in studied.left_out.items()]
        section.blocks.append(
            Table(
                "left_out", "Columns that are not features.", ["Column", "Reason"], rows, on_page=ROWS_ON_PAGE
            )
        )
    return section
