"""What workers make of a fit: evidence from a fold's test subjects, or the model to register."""

from collections.abc import Callable

import numpy as np

from adml.engine.jobs import Fit, mean_curves, mean_metrics, named
from adml.evaluation.distances import MAX_CLASS_ROWS, class_distances
from adml.evaluation.metrics import scores
from adml.methods import catalog
from adml.methods.graph_fusion import generator
from adml.methods.graph_fusion.encoders import Encoders
from adml.models.base import Classifier
from adml.models.keys import digest
from adml.models.runtime import chunked
from adml.models.state import State
from adml.models.steps import Step
from adml.models.training import on_arrays


def steps(model: Classifier, kind: str) -> list[Step]:
    """The steps that this kind of result uses, its own last; none if the model has no such part."""
    made, encoders = named(model, "generator"), named(model, "encoders")
    if kind == "classifier":
        return model.outputs()
    if kind == "generator":
        return [made] if made else []
    return [step for step in (made, encoders) if step] if encoders else []


def evidence(kind: str, fit: Fit) -> State:
    used = steps(fit.model, kind)
    own = used if kind == "classifier" else used[-1:]
    found: State = {"metrics": {}, "curves": {}}
    for step in own if len(fit.model.parts()) == 1 or kind != "classifier" else ():
        states = fit.states(step)
        found["metrics"] |= {f"{step.name}/{name}": value for name, value in mean_metrics(states).items()}
        found["curves"] |= {f"{step.name}/{name}": curve for name, curve in mean_curves(states).items()}
    raw = fit.data.table.encode(fit.test.X)
    if kind == "classifier":
        model = fit.classifier()
        p = model.probabilities(raw)
        found |= {"p": p, "decisions": model.decisions(p), "threshold": model.threshold_}
        found["metrics"] |= scores(fit.test.y, p, found["decisions"])
        weights = model.state_["calibration"]["weights"]
        if len(weights) > 1:
            found["metrics"] |= {
                f"weight/{catalog.method_of(part)}": w for part, w in zip(model.parts(), weights)
            }
    elif used[0].name == "generator":
        embed = on_arrays(Encoders(fit.states(used[-1])[0])) if kind == "encoder" else np.asarray
        found["metrics"] |= _distances(fit, fit.states(used[0])[0], raw, embed)
    return found


def _distances(
    fit: Fit, made: State, test: np.ndarray, embed: Callable[[np.ndarray], np.ndarray]
) -> dict[str, float]:
    """For the first inner split's generator and encoders: each split has an embedding space of its own."""
    real, rng = fit.data.split(0).train, np.random.default_rng(int(digest(fit.data.rows.X), 16))
    synthetic, y = generator.sample(made, MAX_CLASS_ROWS * len(fit.classes), int(rng.integers(2**31)))
    synthetic = generator.with_blanks(synthetic, y, real, rng)
    spaces = [chunked(embed, fit.data.table.transform(raw)) for raw in (test, synthetic, real.raw)]
    return class_distances(spaces[0], fit.test.y, spaces[1], y, spaces[2], real.y, fit.classes)


def final(kind: str, fit: Fit) -> State:
    """The parts of a served model that a worker can fill in, and "facts" for its card."""
    table = fit.data.table
    facts = {"columns": table.inputs, "holds_rows": "donors" in table.state}
    if kind != "classifier":
        members = fit.states(steps(fit.model, kind)[-1])
        return {"facts": facts, "model": {"table": table.state, "members": members}}
    model = fit.classifier()
    facts |= {"holds_rows": model.holds_rows, "threshold": model.threshold_, "specificity": model.specificity}
    return {"facts": facts, "model": catalog.export(model)}
