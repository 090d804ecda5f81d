"""Cortical regions under the names that FreeSurfer, ENIGMA, ANTs and NACC give them."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import pandas as pd

from adml.data.reading.cells import key, tidy
from adml.data.reading.raw_table import RawTable
from adml.data.reading.shapes import transposed
from adml.data.studies.atlas import FILES, atlas

ICV = (
    *("NACCICV", "eTIV", "EstimatedTotalIntraCranialVol", "ICV", "IntraCranialVol", "IntraCranialVolume"),
    *("Intracranial volume", "Total intracranial volume", "TIV"),
)
FEWEST_REGIONS = 10  # fewer are ordinary columns that happen to have such names

_MEASURES = {
    "thickness": ("thickness", "thickavg", "avgth", "thick"),
    "volume": ("volume", "gvol", "grayvol", "vol"),
    "area": ("area", "surfavg", "sarea"),
    **{name: (name,) for name in ("", "thicknessstd", "meancurv", "gauscurv", "foldind", "curvind")},
}
_APARC = re.compile(r"(lh|rh)\.aparc.*\.([a-z]+)")


class Region(NamedTuple):
    name: str
    measure: str  # empty where the header does not say


@cache
def _spellings() -> dict[str, Region]:
    """Every known header, in lower case and without punctuation."""
    known: dict[str, Region] = {}
    sides = {"lh": ("lh", "l", "left", "ctxlh"), "rh": ("rh", "r", "right", "ctxrh")}
    for region in atlas("dk68").regions.index:
        hemi, name = region.split("_")
        for measure, endings in _MEASURES.items():
            known |= {side + name + end: Region(region, measure) for side in sides[hemi] for end in endings}
    for row in pd.read_csv(FILES / "dkt62.csv", comment="#").to_dict("records"):
        for hemi in sides:
            for measure in ("volume", "thickness"):
                known[hemi[0] + row[f"nacc_{measure}"].lower()] = Region(f"{hemi}_{row['region']}", measure)
    return known


def regions_of(columns: Iterable[str]) -> dict[str, Region]:
    """The columns that measure a region of the Desikan-Killiany atlases."""
    plain = {column: re.sub(r"[\W_]", "", key(column)) for column in columns}
    regions = {column: _spellings()[name] for column, name in plain.items() if name in _spellings()}
    return regions if len({region.name for region in regions.values()}) >= FEWEST_REGIONS else {}


def freesurfer_corner(header: Iterable[str]) -> str | None:
    """The header that aparcstats2table and asegstats2table write above the subjects' ids."""
    return next((c for c in header if _APARC.fullmatch(key(c)) or key(c).startswith("measure:")), None)


def from_freesurfer(table: RawTable, corner: str) -> RawTable:
    """Undo --transpose and --parcid-only, and split longitudinal ids into the scan and the person."""
    aparc = _APARC.fullmatch(key(corner))
    hemi, measure = aparc.groups() if aparc else ("", "")

    def full(name: str) -> str:
        bare = aparc and (hemi + key(name) in _spellings() or key(name) in ("meanthickness", "whitesurfarea"))
        return f"{hemi}_{name}_{measure}" if bare else name

    first = [full(tidy(name)) for name in table.cells[corner]]
    if regions_of(first) or "left-hippocampus" in map(key, first):
        table = transposed(
            replace(table, cells=table.cells[[corner, *table.cells.columns.drop(corner)]]), corner
        )
    table = replace(table.renamed({name: full(name) for name in table.cells.columns}), id_column=corner)
    ids = table.text(corner)
    if not ids.str.contains(".long.", regex=False).any():
        return table.with_keys(id=ids)
    scan, person = (ids.str.replace(part, "", regex=True) for part in (r"\.long\..*", r".*\.long\."))
    return table.with_keys(id=scan, person=person)
