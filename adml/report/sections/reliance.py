"""What the champion's predictions rest on."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator
from scipy.spatial import ConvexHull

from adml.data.atlas import atlas
from adml.evaluation.importance import Importance
from adml.report.document import Section
from adml.report.evidence import Evidence, Reliance
from adml.report.figures import GREY, GUIDE, INK, Figure, colour, forest, forest_height, panels, short
from adml.report.tables import Cell, Table

TOP = 15
N_NUMBERED = 5
RIM = 14  # millimetres around the outermost centres
NUMERAL: dict[str, Any] = {"ha": "center", "va": "center_baseline", "size": 7, "weight": "bold"}
SHIFT = "Mean change in probability"
# Each view's title, its hemisphere, and the coordinates that run across and up it.
VIEWS = [
    ("Left hemisphere", "lh", "-y", "z"),
    ("From above", "", "x", "y"),
    ("Right hemisphere", "rh", "y", "z"),
]


def _table(name: str, caption: str, parts: Reliance, on_page: int) -> Table:
    rows: list[list[Cell]] = [
        [part.name, part.level, part.modality, own.n, own.shift, own.loss] for part, own in parts.items()
    ]
    return Table(
        name,
        caption,
        ["Name", "Kind", "Modality", "Subjects", SHIFT, "Rise in log loss"],
        rows,
        on_page=on_page,
    )


def _top(evidence: Evidence, parts: Reliance) -> Figure:
    top = dict(list(parts.items())[:TOP])
    canvas, axes = panels(2, columns=2, height=forest_height(len(top)), sharey=True)
    for own, title, intervals in zip(axes, (SHIFT, "Rise in log loss"), zip(*top.values())):
        forest(
            own,
            [short(part.name) for part in top],
            intervals,
            [colour(evidence, evidence.champion)] * len(top),
        )
        own.axvline(0, **GUIDE)
        own.set_xlabel(title)
    caption = (
        f"The {len(top)} of {len(parts)} items and regions that move predictions most, with 95% intervals, "
        f"each on {next(iter(top.values())).n} held-out subjects. tables/importance_items.csv holds all."
    )
    return Figure.of(canvas, "importance", caption)


def _brain(
    evidence: Evidence, name: str, atlas_name: str, title: str, found: dict[str, Importance]
) -> Figure:
    own = atlas(atlas_name)
    regions = own.regions.assign(shift={region: each.shift.value for region, each in found.items()})
    measured = regions.dropna().sort_values("shift")
    largest = max(measured["shift"].max(), 1e-3)
    numbered = [region for region in list(found)[:N_NUMBERED] if found[region].shift.value > 0]
    shades = LinearSegmentedColormap.from_list("", ["white", colour(evidence, evidence.champion)])
    canvas, axes = panels(3, columns=3, height=2.7, width_ratios=[1, 0.62, 1])
    for view, (heading, hemi, across, up) in zip(axes, VIEWS):
        side = regions[regions["hemi"].str.startswith(hemi)]
        at = dict(zip(side.index, np.column_stack([side.eval(across), side.eval(up)])))
        borders = [(at[a], at[b]) for a, b in own.edges if a in at and b in at]
        view.add_collection(LineCollection(borders, color="#c5ccd3", linewidth=0.5, zorder=0))
        centres = np.array(list(at.values()))
        outline = centres[ConvexHull(centres).vertices].T
        view.fill(*outline, color="#f1f3f5", linewidth=16, joinstyle="round", zorder=-1, clip_on=False)
        values = measured["shift"][measured.index.isin(side.index)]
        x, y = np.reshape([at[region] for region in values.index], (-1, 2)).T
        sizes = (12 + 130 * values / largest).clip(lower=75 * values.index.isin(numbered))
        dots = view.scatter(
            x, y, sizes, values, cmap=shades, vmin=0, vmax=largest, edgecolors=GREY, linewidths=0.4
        )
        for rank, region in enumerate(numbered, 1):
            if region in at:
                ink = "white" if values[region] > 0.65 * largest else INK
                across_mm, up_mm = at[region]
                view.text(across_mm, up_mm, str(rank), color=ink, **NUMERAL)
        low, high = centres.min(axis=0) - RIM, centres.max(axis=0) + RIM
        view.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        view.set_title(heading, y=1)
        view.set_axis_off()
    canvas.colorbar(
        dots, ax=axes, location="bottom", shrink=0.4, aspect=30, label=SHIFT, ticks=MaxNLocator(4)
    )
    key = "".join(f" ({rank})\N{NO-BREAK SPACE}{region}" for rank, region in enumerate(numbered, 1))
    caption = (
        f"Regions of {title} at their centres in the {atlas_name} atlas; lines join those that share a "
        f"border. The front lies left, top and right in the three views.{key}"
    )
    return Figure.of(canvas, name, caption)


def reliance(evidence: Evidence, found: Reliance) -> Section:
    ranked = sorted(found.items(), key=lambda item: -item[1].shift.value)
    wide = {part: own for level in ("modality", "domain") for part, own in ranked if part.level == level}
    fine = {part: own for part, own in ranked if part not in wide}
    text = (
        "Each held-out subject is given another's values for one part of the data, and is scored again by "
        "the model of their own fold. The change in probability shows what the model uses; the rise in log "
        "loss shows whether that helps. Correlated parts stand in for one another, so a low rank does not "
        "mean no signal, and no rank shows a cause. To save time, a part is tried on a sample of subjects, "
        "whose size is given."
    )
    section = Section(f"What {evidence.champion.label} relies on", [text])
    if wide:
        section.blocks.append(
            _table("importance_groups", "Modalities and domains, with 95% intervals.", wide, TOP)
        )
    if not fine:
        section.blocks.append(
            "The cohort has too many items to try them one by one. Group them into domains."
        )
        return section
    section.blocks += [_top(evidence, fine), _table("importance_items", "Items and regions.", fine, 0)]
    for k, modality in enumerate(evidence.cohort.layout.modalities, 1):
        regions = {part.name: own for part, own in fine.items() if part.modality == modality.name}
        if modality.atlas and regions:
            section.blocks.append(_brain(evidence, f"regions_{k}", modality.atlas, modality.name, regions))
    return section
