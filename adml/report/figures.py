"""The look that all figures share, and their files."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from adml.evaluation.bootstrap import Interval
from adml.report.colours import COLOURS
from adml.report.evidence import Evidence, Predictions

WIDTH = 7.2  # inches: a journal's full page
INK, GREY = "#22272e", "#8b939c"
# Dashes tell lines apart in grey print.
DASHES = ((), (5, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2), (2.5, 1.2), (9, 1.5), (5, 1, 1, 1, 1, 1), (1.2, 2.5))
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "zorder": 1}
STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.edgecolor": "#57606a",
    "xtick.color": "#57606a",
    "ytick.color": "#57606a",
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "text.color": INK,
    "axes.labelcolor": INK,
    "figure.constrained_layout.w_pad": 0.07,
    "figure.constrained_layout.h_pad": 0.06,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "text.parse_math": False,  # a dollar sign in a user's label is a dollar sign
    "svg.fonttype": "none",  # text stays text, to be searched, edited and drawn in any script
    "svg.hashsalt": "adml",
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}
FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None, "Creator": None}},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"dpi": 300, "pil_kwargs": {"compress_level": 3}},
}


@dataclass(frozen=True)
class Figure:
    name: str  # of its file
    caption: str
    files: dict[str, bytes]  # by format

    @classmethod
    def of(cls, canvas: Canvas, name: str, caption: str) -> "Figure":
        files = {}
        for kind, options in FORMATS.items():
            canvas.savefig(out := io.BytesIO(), format=kind, **options)
            canvas.set_layout_engine("none")  # laying out takes longer than drawing, and once is enough
            files[kind] = out.getvalue()
        return cls(name, caption, files)


@contextmanager
def style() -> Iterator[None]:
    """Draw inside this, whatever the user's own matplotlib settings are."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the viewer's fonts draw the text
        yield


def colour(evidence: Evidence, model: Predictions) -> str:
    order = [*evidence.drawn, *(other for other in evidence.ranked if other not in evidence.drawn)]
    return COLOURS[order.index(model) % len(COLOURS)]


def line(evidence: Evidence, model: Predictions) -> dict[str, Any]:
    """How one of the drawn models' lines looks."""
    rank = evidence.drawn.index(model)
    return {
        "color": colour(evidence, model),
        "linestyle": (0, DASHES[rank]),
        "linewidth": 1.1 if rank else 1.8,
        "zorder": 20 - rank,
        "label": short(model.label),
    }


def short(text: str, limit: int = 30) -> str:
    """`text` on one line, cut in the middle so that names that differ at either end stay apart."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[len(text) - (limit - 1) // 2 :]}"


def panels(
    n: int, *, columns: int, height: float, width: float = WIDTH, **sharing: Any
) -> tuple[Canvas, list[Axes]]:
    """`n` axes in rows of `columns`, each row `height` inches tall."""
    columns = min(n, columns)
    n_rows = math.ceil(n / columns)
    canvas = Canvas((width, height * n_rows), layout="constrained")
    axes = list(canvas.subplots(n_rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[n:]:
        spare.remove()
    return canvas, axes[:n]


def legend(canvas: Canvas, handles: Sequence[Any]) -> None:
    """One legend under the panels, in room added for it."""
    labels = [handle.get_label() for handle in handles]
    width, height = canvas.get_size_inches()
    n_rows = math.ceil(len(labels) / max(int(width / (0.7 + 0.068 * max(map(len, labels)))), 1))
    canvas.set_size_inches(width, height + 0.15 + 0.17 * n_rows)
    canvas.legend(handles, labels, loc="outside lower center", ncols=math.ceil(len(labels) / n_rows))


def unit_square(axes: Axes, title: str, xlabel: str, ylabel: str) -> None:
    ticks = [0, 0.25, 0.5, 0.75, 1]
    axes.set(title=title, xlabel=xlabel, ylabel=ylabel, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])


def forest(
    axes: Axes, labels: Sequence[str], intervals: Sequence[Interval | None], colours: Sequence[str]
) -> None:
    """A dot and its interval for each label, from the top down."""
    for row, (interval, tint) in enumerate(zip(intervals, colours)):
        if interval is None:
            axes.text(0.02, row, "undefined", transform=axes.get_yaxis_transform(), va="center", color=GREY)
        else:
            axes.plot(interval[1:], [row, row], color=tint, linewidth=1.4)
            axes.plot(interval.value, row, "o", color=tint, markersize=4.5)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x", color="#e4e7eb", linewidth=0.6)


def forest_height(n_rows: int) -> float:
    return 0.6 + 0.2 * n_rows
