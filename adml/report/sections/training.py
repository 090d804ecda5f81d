"""Training curves."""

from matplotlib.lines import Line2D

from adml.report.document import Section
from adml.report.evidence import Evidence, Predictions
from adml.report.figures import GREY, INK, WIDTH, Figure, colour, legend, panels, short

MAX_PANELS = 12
LOG_ABOVE = 100  # losses that span more than this factor get a logarithmic axis
MAX_FITS = 10  # in one panel


def training(evidence: Evidence) -> Section | None:
    # A stack shares its steps with the models in it: each is drawn once, under the model that has fewest.
    steps: list[tuple[Predictions, str, list[dict[str, list[float]]]]] = []
    for model in sorted(evidence.ranked, key=lambda model: len(model.curves)):
        for step, fits in model.curves.items():
            if any(any(fit.values()) for fit in fits) and fits not in (drawn for *_, drawn in steps):
                steps.append((model, step, fits))
    if not steps:
        return None
    shown = sorted(steps, key=lambda step: evidence.ranked.index(step[0]))[:MAX_PANELS]
    columns = 4 if len(shown) in (4, 7, 8) or len(shown) > 9 else 3
    canvas, axes = panels(len(shown), columns=columns, height=1.8, width=min(WIDTH, 3.2 * len(shown)))
    for (model, step, fits), panel in zip(shown, axes):
        for name, values in (curve for fit in fits[:MAX_FITS] for curve in fit.items()):
            held_out = "validation" in name
            look = (
                {"color": colour(evidence, model), "zorder": 3}
                if held_out
                else {"color": GREY, "linestyle": ":"}
            )
            panel.plot(
                range(1, len(values) + 1),
                values,
                linewidth=0.8,
                marker="." if len(values) == 1 else "",
                **look,
            )
        panel.set(
            title="\n".join(short(name, 20) for name in dict.fromkeys([model.label, step]))
            + ("\n(discarded: see text)" if step in model.surprises else ""),
            xlabel="Epoch or round",
        )
        panel.locator_params(axis="x", nbins=4, integer=True)
        low, high = panel.dataLim.intervaly
        if 0 < low < high / LOG_ABOVE:
            panel.set_yscale("log")
            panel.yaxis.set_major_formatter("{x:g}")
            panel.minorticks_off()
        else:
            panel.locator_params(axis="y", nbins=4)
    for panel in axes[::columns]:
        panel.set_ylabel("Loss")
    trained = Line2D([], [], label="Training", linewidth=1, color=GREY, linestyle=":")
    legend(
        canvas, [trained, Line2D([], [], label="Validation, in the model's colour", linewidth=1, color=INK)]
    )
    caption = (
        f"Loss in each step, for up to {MAX_FITS} folds, averaged over inner splits. "
        "Validation subjects come from the training rows."
    )
    if len(shown) < len(steps):
        caption += f" The other {len(steps) - len(shown)} steps' curves are in their MLflow runs."
    said = dict.fromkeys(text for model, *_ in shown for text in model.surprises.values())
    return Section("Training", [*said, Figure.of(canvas, "training", caption)])
