"""ADNIMERGE, and region tables that go with it."""

import re
from dataclasses import replace

import pandas as pd

from adml.data.reading.cells import key, matching
from adml.data.reading.raw_table import RawTable
from adml.data.studies.regions import regions_of
from adml.errors import UserError

ID, SITE = "RID", "SITE"
COVARIATES = {"age": "AGE", "sex": "PTGENDER", "apoe4": "APOE4"}
ALIASES: dict[str, str] = {}
NOT_COLLECTED = [-1.0, -2.0, -4.0]
CREDIT = (
    "Data from the Alzheimer's Disease Neuroimaging Initiative. Publish with the acknowledgement ADNI asks "
    "for, and pass on no participant-level data, derived data included."
)

_WORDS = {
    **dict.fromkeys(["cn", "nl", "normal", "smc"], "CN"),
    **dict.fromkeys(["mci", "emci", "lmci"], "MCI"),
    **dict.fromkeys(["ad", "dementia"], "AD"),
}
_STAGES = {"1": "CN", "2": "MCI", "3": "AD"}
_CHANGES = _STAGES | {"4": "MCI", "5": "AD", "6": "AD", "7": "CN", "8": "MCI", "9": "CN"}
DIAGNOSES = {"DX": {}, "DIAGNOSIS": _STAGES, "DXCURREN": _STAGES, "DXCHANGE": _CHANGES, "DX_bl": {}}
BOOKKEEPING = [ID, SITE, "PTID", "VISCODE", "VISCODE2", "EXAMDATE", "Years_bl", "OVERALLQC", *DIAGNOSES]


def is_main(header: list[str]) -> bool:
    signs = ([ID, "PTID"], ["VISCODE"], ["PTGENDER", "DX_bl", "PTEDUCAT"])
    return all(matching(names, header) for names in signs)


def ucsf_columns(columns: list[str]) -> list[str]:
    """UCSF FreeSurfer's mean thickness, cortical volume and subcortical volume."""
    return [column for column in columns if re.fullmatch(r"st\d+(ta|cv|sv)", key(column))]


def choose(header: list[str], keep: list[str]) -> list[str]:
    """Of ADNI's own files, only the allow-list, the regions and the keys are read."""
    if not (is_main(header) or ucsf_columns(header) or matching(DIAGNOSES, header)):
        return header
    return [*ucsf_columns(header), *regions_of(header), *matching([*keep, *BOOKKEEPING], header)]


def missing_codes(columns: list[str]) -> dict[str, list[float]]:
    return dict.fromkeys(ucsf_columns(columns), NOT_COLLECTED)


def prepare(table: RawTable, max_gap_days: int, joining: bool) -> RawTable:
    """Key a table by RID and by visit, or else by date. One row per person stands for the baseline."""
    if joining and table.find("OVERALLQC"):
        table = table.drop(table.text("OVERALLQC").str.casefold() == "fail", "scan failed quality control")
    if column := table.find(ID, "PTID") or table.id_column:
        table = replace(table, id_column=column)
        ids = table.text(column)
        table = table.with_keys(id=ids.str.replace(r"^(\d{3}_[Ss]_)?0*(\d+)$", r"\2", regex=True))
    if table.find("EXAMDATE"):
        table = table.with_keys(date=table.text("EXAMDATE"))
    if column := table.find("VISCODE2", "VISCODE"):
        visit = table.text(column).str.casefold().replace({"sc": "bl", "scmri": "bl"})
        # Some phases number their visits v01, v02 and so on, which ADNIMERGE does not.
        if "date" not in table.keys or not visit.str.fullmatch(r"v\d+").any():
            return table.with_keys(visit=visit)
    if joining and "date" not in table.keys and "id" in table.keys and table.keys["id"].is_unique:
        return table.with_keys(visit="bl")
    return table


def _stage(table: RawTable, column: str) -> pd.Series:
    """Transitions such as 'MCI to Dementia' count as their last term."""
    known = _WORDS | next(codes for name, codes in DIAGNOSES.items() if key(name) == key(column))
    text = table.text(column).str.casefold().str.replace(r".* to ", "", regex=True)
    unknown = text.notna() & ~text.isin([*known, *(f"{code:g}" for code in NOT_COLLECTED)])
    if unknown.any():
        row = int(unknown.to_numpy().argmax())
        raise UserError(
            f"'{table.cells[column][row]}' in column '{column}', {table.where(column, row)}, is no ADNI "
            "diagnosis. Correct it or leave it blank."
        )
    return text.map(known).astype("str")


def diagnose(table: RawTable, label: str | None) -> RawTable:
    """CN, MCI or AD at each visit, from whichever diagnosis column the study phase filled."""
    current = [found for name in DIAGNOSES if name != "DX_bl" and (found := table.find(name))]
    columns = [table.column(label)] if label else current or [table.find("DX_bl") or table.column("DX")]
    if key(columns[0]) == "dx_bl" and "visit" in table.keys:
        table = table.drop(table.keys["visit"] != "bl", "DX_bl describes the baseline visit only")
    stage = _stage(table, columns[0])
    for column in columns[1:]:
        stage = stage.fillna(_stage(table, column))
    return table.with_keys(label=stage)
