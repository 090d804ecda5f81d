"""Arranging feature columns into modalities, nodes and graphs."""

import re
from dataclasses import replace
from pathlib import Path

from adml.data.cohort import safe_name
from adml.data.layout import Modality
from adml.data.reading.cells import key, matching, tidy
from adml.data.reading.files import open_table
from adml.data.reading.raw_table import RawTable
from adml.data.spec import ModalitySpec
from adml.data.studies.adni import ucsf_columns
from adml.data.studies.atlas import atlas
from adml.data.studies.items import Item
from adml.data.studies.regions import regions_of
from adml.errors import UserError, did_you_mean


def _one_node_each(name: str, columns: list[str]) -> Modality:
    return Modality(name, {column: [column] for column in sorted(columns, key=key)})


def _on_atlas(name: str, columns: list[str], wanted: str | None = None) -> Modality:
    """Regions as nodes. Only DK-68 has the banks of the STS and the frontal and temporal poles."""
    regions = regions_of(columns)
    if not regions:
        raise UserError(
            f"Modality '{name}' has too few columns named like atlas regions (lh_entorhinal_thickness, "
            "L_entorhinal_thickavg, left.entorhinal). Remove 'atlas:', and give 'edges:' if you have them."
        )
    only_dkt = {region.name for region in regions.values()} <= set(atlas("dkt62").regions.index)
    chosen = atlas(wanted or ("dkt62" if only_dkt else "dk68"))
    nodes: dict[str, list[str]] = {region: [] for region in chosen.regions.index}
    for column in sorted(regions, key=lambda column: (regions[column].measure, key(column))):
        nodes.get(regions[column].name, []).append(column)
    return Modality(name, nodes, chosen.edges, atlas=chosen.name).only(set(regions))


def _usual(columns: list[str], table: RawTable, items: dict[str, Item]) -> dict[str, Modality]:
    """Atlas regions, a study's clinical items by domain, and one modality for the rest of each file."""
    modalities = {}
    if regions_of(columns):
        modalities["mri"] = _on_atlas("mri", columns)
    elif cortex := [c for c in ucsf_columns(columns) if not re.fullmatch(r".*sv|st10cv", key(c))]:
        nodes: dict[str, list[str]] = {}
        for column in sorted(cortex, key=key):
            nodes.setdefault(column[:-2].upper(), []).append(column)
        modalities["mri"] = Modality("mri", nodes)
    placed = set(modalities["mri"].columns) if modalities else set()
    main = table.rows.columns[0]
    scans = {table.origin[column] for column in [*placed, *matching(["Left-Hippocampus"], columns)]}
    groups: dict[str, list[str]] = {}
    for column in (column for column in columns if column not in placed):
        file = table.origin[column]
        if file == main and (placed or items):
            name = "clinical"
        elif len(table.rows.columns) == 1:
            name = "table"
        else:
            name = "brain" if file in scans else safe_name(Path(file).stem)
        groups.setdefault("other_mri" if name in modalities else name, []).append(column)
    modalities |= {name: _one_node_each(name, members) for name, members in sorted(groups.items())}
    if items and "clinical" in modalities:
        domains: dict[str, list[str]] = {}
        for node in modalities["clinical"].nodes:
            for domain in items[key(node)].domains if key(node) in items else ["other"]:
                domains.setdefault(domain, []).append(node)
        modalities["clinical"] = replace(modalities["clinical"], domains=domains)
    return modalities


def _edges(spec: ModalitySpec, modality: Modality, table: RawTable) -> list[tuple[str, str]]:
    """Each undirected edge once. An edge to a column that was left out is dropped."""
    nodes = {key(node): node for node in modality.nodes}
    known = {*nodes, *map(key, [*spec.nodes, *table.origin])}
    pairs = spec.edges or []
    if isinstance(pairs, Path):
        listed = open_table(pairs).read().cells
        if listed.shape[1] < 2:
            raise UserError(f"{pairs.name} needs two columns, for the two ends of each edge.")
        top = (listed.columns[0], listed.columns[1])
        pairs = [top] * (key(top[0]) in known) + list(zip(listed.iloc[:, 0], listed.iloc[:, 1]))
    for end in (end for pair in pairs for end in pair if key(end) not in known):
        raise UserError(
            f"An edge of modality '{modality.name}' ends at '{tidy(end)}', which is not one of its nodes."
            f"{did_you_mean(end, modality.nodes)}"
        )
    ends = {(min(key(a), key(b)), max(key(a), key(b))) for a, b in pairs}
    edges = [(nodes[a], nodes[b]) for a, b in sorted(ends) if a != b and a in nodes and b in nodes]
    if not edges:
        raise UserError(f"No edge joins two nodes of modality '{modality.name}'. Check its 'edges:'.")
    return edges


def _as_described(
    name: str, spec: ModalitySpec, columns: list[str], table: RawTable, usual: Modality | None
) -> Modality:
    if spec.table and spec.table.name not in table.rows.columns:
        raise UserError(f"Modality '{name}' names the table {spec.table}, which is not under 'tables:'.")
    chosen = [c for c in columns if not spec.table or table.origin[c] == spec.table.name]
    chosen = matching(spec.patterns, chosen) if spec.patterns else chosen
    if spec.nodes:
        nodes = {
            node: [c for p in names for c in sorted(matching([p], chosen), key=key)]
            for node, names in spec.nodes.items()
        }
        modality = Modality(name, nodes).only(set(chosen))
    elif spec.atlas:
        modality = _on_atlas(name, chosen, spec.atlas)
    elif spec.patterns or spec.table:
        modality = _one_node_each(name, chosen)
    elif usual:
        modality = usual
    else:
        raise UserError(f"Modality '{name}' needs 'columns:', 'table:', 'nodes:', 'domains:' or 'atlas:'.")
    if not modality.nodes:
        raise UserError(
            f"Modality '{name}' has no columns: they are left out, or an earlier modality took them."
        )
    modality = replace(modality, measure=spec.measure)
    if spec.domains:
        domains = {domain: matching(names, modality.nodes) for domain, names in spec.domains.items()}
        modality = replace(modality, domains={domain: nodes for domain, nodes in domains.items() if nodes})
    return replace(modality, edges=_edges(spec, modality, table)) if spec.edges else modality


def arrange(
    columns: list[str], table: RawTable, described: dict[str, ModalitySpec], items: dict[str, Item]
) -> list[Modality]:
    """The cohort file's modalities, or else the usual ones. A column goes to the first that names it."""
    if not described:
        return list(_usual(columns, table, items).values())
    modalities = []
    for name, spec in described.items():
        modalities.append(_as_described(name, spec, columns, table, _usual(columns, table, items).get(name)))
        taken = set(modalities[-1].columns)
        columns = [column for column in columns if column not in taken]
    return modalities
