"""Cortical atlases: regions, their centres and their shared borders."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from adml.errors import UserError

FILES = Path(__file__).parents[1] / "files"
ATLASES = ("dkt62", "dk68")


@dataclass(frozen=True)
class Atlas:
    name: str
    regions: pd.DataFrame  # indexed by region, such as lh_entorhinal: hemi, and x, y, z in mm
    edges: list[tuple[str, str]]  # undirected, each once


@cache
def atlas(name: str) -> Atlas:
    if name not in ATLASES:
        raise UserError(f"There is no atlas '{name}'. Choose from {', '.join(ATLASES)}.")
    table = pd.read_csv(FILES / f"{name}.csv", comment="#", keep_default_na=False)
    regions, edges = {}, []
    for hemi in ("lh", "rh"):
        for row in table.to_dict("records"):
            region = f"{hemi}_{row['region']}"
            regions[region] = (hemi, *map(float, row[f"{hemi}_centre"].split()))
            edges += [
                (region, f"{hemi}_{other}") for other in (row["borders"] + " " + row[f"{hemi}_only"]).split()
            ]
    frame = pd.DataFrame.from_dict(regions, orient="index", columns=["hemi", "x", "y", "z"])
    return Atlas(name, frame.rename_axis("region"), edges)
