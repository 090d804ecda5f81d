"""From stored results to what a report is made from."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from adml.engine.experiment import Experiment
from adml.engine.results import Result, behind
from adml.methods import catalog
from adml.models.products import Sampler
from adml.models.settings import dotted
from adml.report.evidence import Chosen, Evidence, Predictions
from adml.stages.choice import Choice

PLUMBING = (
    "layout",
    "device",
    "n_jobs",
    "threads",
    "random_state",
)  # stated elsewhere, or no choice of method


def described(method: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Predictions` that its method and settings decide."""
    given, defaults = dotted(settings | {"layout": None}), dotted((plain := catalog.create(method)).to_dict())
    del given["layout"]
    changed = [n for n, value in given.items() if n not in PLUMBING and (n, value) not in defaults.items()]
    return {
        "method": method,
        "family": plain.family,
        "settings": given,
        "changed": changed,
        "specificity": settings["specificity"],
    }


def _curves(results: Sequence[Result]) -> dict[str, list[dict[str, list[float]]]]:
    """Each step's curves, fold by fold. Stored names are "<step>/<curve>"."""
    steps = defaultdict(list)
    for fold in (fold for result in results for fold in result.folds):
        by_step: dict[str, dict[str, list[float]]] = defaultdict(dict)
        for path, values in fold["curves"].items():
            step, _, name = path.partition("/")
            by_step[step][name] = values
        for step, curves in by_step.items():
            steps[step].append(curves)
    return dict(steps)


def _model(experiment: Experiment, result: Result) -> Predictions:
    p, decisions = result.out_of_fold(experiment)
    upstream = behind(experiment, result)
    # A blend has no curves of its own, and leaves those of its samplers to the model that it got them from.
    samplers = [
        earlier for earlier in upstream if isinstance(earlier.product, Sampler) and result.folds[0]["curves"]
    ]
    return Predictions(
        label=result.label,
        probabilities=p,
        decisions=decisions,
        flagged=result.flagged(experiment),
        ablation=result.ablation,
        tuned=len(result.settings) > 1,
        curves=_curves([*samplers, result]),
        distances={earlier.product.space: earlier.metrics for earlier in upstream},
        **described(result.method, result.settings[-1]),
    )


def gather(experiment: Experiment, results: Sequence[Result], choice: Choice | None) -> Evidence:
    pipeline, models = experiment.plan, [_model(experiment, result) for result in results]
    chosen = None
    if choice:
        shown = next((m for m, result in zip(models, results) if result.run_id == choice.winner.run_id), None)
        chosen = Chosen((shown or choice.winner).label, shown, choice.winner.metrics["auc"], choice.judgement)
    design, prevalence = pipeline.splits.kind, pipeline.report.prevalence
    return Evidence(
        experiment.cohort, design, experiment.folds, models, prevalence, pipeline.seed, chosen=chosen
    )
