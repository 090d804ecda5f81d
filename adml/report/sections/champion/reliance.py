"""What the champion's predictions rest on."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator
from scipy.spatial import ConvexHull

from adml.data.layout import Modality
from adml.data.studies.atlas import atlas
from adml.data.studies.regions import regions_of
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
        [part.name, part.level, part.modality, effect.n, effect.shift, effect.loss]
        for part, effect in parts.items()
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
    for panel, title, intervals in zip(axes, (SHIFT, "Rise in log loss"), zip(*top.values())):
        forest(
            panel,
            [short(part.name) for part in top],
            intervals,
            [colour(evidence, evidence.champion)] * len(top),
        )
        panel.axvline(0, **GUIDE)
        panel.set_xlabel(title)
    caption = (
        f"The {len(top)} of {len(parts)} items and regions that move predictions most, with 95% intervals, "
        f"each on {next(iter(top.values())).n} held-out subjects. tables/importance_items.csv holds all."
    )
    return Figure.of(canvas, "importance", caption)


def _views(regions: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each view's title and its regions' places ("u", "v") in one plane, side by side at one scale."""
    left = 0.0
    for title, hemi, across, up in VIEWS:
        side = regions[regions["hemi"].str.startswith(hemi)]
        u, v = side.eval(across), side.eval(up)
        side = side.assign(u=u - u.min() + left + RIM, v=v - (v.min() + v.max()) / 2)
        left = side["u"].max() + RIM
        yield title, side


def _measure(modality: Modality) -> str:
    named = sorted({region.measure for region in regions_of(modality.columns).values()} - {""})
    return modality.measure or " and ".join(named) or "value"


def _brain(evidence: Evidence, name: str, modality: Modality, by_region: dict[str, Importance]) -> Figure:
    parcellation = atlas(str(modality.atlas))
    shifts = pd.Series({region: each.shift.value for region, each in by_region.items()})  # largest first
    largest, numbered = max(shifts.max(), 1e-3), shifts[shifts > 0].index[:N_NUMBERED]
    sizes = (12 + 130 * shifts / largest).clip(lower=75 * shifts.index.isin(numbered))
    views = dict(_views(parcellation.regions.assign(shift=shifts, size=sizes)))
    everywhere = pd.concat(views.values())
    top = everywhere["v"].max() + RIM
    canvas, (axes,) = panels(1, columns=1, height=3.3)
    for title, side in views.items():
        at = side[["u", "v"]]
        outline = at.to_numpy()[ConvexHull(at).vertices].T
        axes.fill(*outline, color="#f1f3f5", linewidth=18, joinstyle="round", zorder=-1)
        borders = [
            at.loc[[a, b]].to_numpy() for a, b in parcellation.edges if a in at.index and b in at.index
        ]
        axes.add_collection(LineCollection(borders, color="#c5ccd3", linewidth=0.5, zorder=0))
        axes.text((at["u"].min() + at["u"].max()) / 2, top, title, ha="center", size=8.5)
        for rank, region in enumerate(numbered, 1):
            if region in at.index:
                ink = "white" if shifts[region] > 0.65 * largest else INK
                axes.text(at["u"][region], at["v"][region], str(rank), color=ink, **NUMERAL)
    drawn = everywhere.dropna().sort_values("shift")
    shades = LinearSegmentedColormap.from_list("", ["white", colour(evidence, evidence.champion)])
    look: dict[str, Any] = {"cmap": shades, "vmin": 0, "vmax": largest, "edgecolors": GREY, "linewidths": 0.4}
    dots = axes.scatter(drawn["u"], drawn["v"], drawn["size"], drawn["shift"], **look)
    axes.set(xlim=(0, everywhere["u"].max() + RIM), ylim=(-top, top + RIM), aspect="equal")
    axes.set_axis_off()
    measure = _measure(modality)
    label = f"{SHIFT} when a region's {short(measure, 50)} is swapped"
    bar = canvas.colorbar(dots, ax=axes, location="bottom", shrink=0.4, aspect=30, pad=0, label=label)
    bar.locator = MaxNLocator(4)
    key = "".join(
        f" ({rank})\N{NO-BREAK SPACE}{modality.name_of(region)}" for rank, region in enumerate(numbered, 1)
    )
    caption = (
        f"How much predictions rest on the {measure} of each region of {modality.name}. Regions "
        f"stand at their centres in the {parcellation.name} atlas; lines join those that share a "
        f"border. The front lies left, top and right in the three views.{key}"
    )
    return Figure.of(canvas, name, caption)


def reliance(evidence: Evidence, by_part: Reliance) -> Section:
    ranked = sorted(by_part.items(), key=lambda item: -item[1].shift.value)
    wide = {
        part: effect for level in ("modality", "domain") for part, effect in ranked if part.level == level
    }
    fine = {part: effect for part, effect in ranked if part not in wide}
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
            _table("importance_groups", "Modalities and domains, with 95% intervals.", wide, 2 * TOP)
        )
    if not fine:
        section.blocks.append(
            "The cohort has too many items to try them one by one. Group them into domains."
        )
        return section
    section.blocks += [_top(evidence, fine), _table("importance_items", "Items and regions.", fine, 0)]
    for k, modality in enumerate(evidence.cohort.layout.modalities, 1):
        nodes = {modality.name_of(node): node for node in modality.nodes}
        regions = {
            nodes.get(part.name, part.name): effect
            for part, effect in fine.items()
            if part.modality == modality.name
        }
        if modality.atlas and regions:
            section.blocks.append(_brain(evidence, f"regions_{k}", modality, regions))
    return section
