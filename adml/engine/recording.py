"""A finished result goes into the store: as a run with its model, and as a version in the registry."""

from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from adml.data.cohort import Cohort
from adml.engine import card, results
from adml.engine.experiment import Experiment
from adml.engine.products import CLASSIFIER
from adml.engine.results import KIND, MODEL_FILE, RESULT, Result
from adml.models import state
from adml.models.settings import dotted
from adml.models.state import State
from adml.models.steps import mean_curves
from adml.serving import served
from adml.serving.served import StoredModel
from adml.tracking import packaging
from adml.tracking.registry import Version


def log_result(experiment: Experiment, result: Result, model: State) -> Result:
    """`model` is the fit on all subjects. Returns the result with the id of its run."""
    cohort, stage = experiment.cohort, result.product.stage
    files = {RESULT: state.dumps(asdict(result))}
    by_fold = {f"by_fold/{name}": [f["metrics"].get(name) for f in result.folds] for name in result.metrics}
    params = {
        "stage": stage,
        "model": result.label,
        "method": result.method,
        "tuned": len(result.settings) > 1,
    }
    tags = {KIND: result.kind, "simulated": cohort.simulated, "adml.holds_rows": result.facts["holds_rows"]}
    with TemporaryDirectory() as folder:
        if result.has_model:
            files[MODEL_FILE] = served.dumps(_stored(cohort, result, model), cohort.X)
            packages = {code.__module__.partition(".")[0] for code in result.estimator.code()}
            packaging.save(files[MODEL_FILE], Path(folder, packaging.FOLDER), packages - {"adml"})
            Path(folder, MODEL_FILE).unlink()  # it goes with `files`, which are checksummed
        record = experiment.runs.log(
            result.label if result.kind == CLASSIFIER else f"{stage} · {result.label}",
            key=result.key,
            params=params | dotted({"splits": experiment.plan.splits.model_dump()} | result.settings[-1]),
            metrics=result.metrics | {f"sd/{name}": value for name, value in result.spread.items()},
            series={**by_fold, **mean_curves(result.folds)},
            tags=experiment.scope | tags,
            files=files,
            folder=Path(folder),
        )
    experiment.results[record.run_id] = replace(result, run_id=record.run_id, reused=True)
    return replace(result, run_id=record.run_id)


def _stored(cohort: Cohort, result: Result, model: State) -> StoredModel:
    about = {
        "name": cohort.name,
        "classes": cohort.classes,
        "simulated": cohort.simulated,
        "digest": cohort.digest,
    }
    recipe = cohort.recipe.to_json()
    return {"kind": result.kind, "cohort": about, "recipe": recipe, "model": model, "facts": result.facts}


def register(experiment: Experiment, result: Result) -> Version:
    """The result's version in the registry, made now if it has none."""
    name = f"{experiment.cohort.name}-{result.kind}"
    if version := experiment.registry.version_of(name, result.run_id):
        return version
    lineage = {
        earlier.kind: register(experiment, earlier)
        for earlier in results.behind(experiment, result)
        if earlier.has_model
    }
    tags, text = card.describe(experiment, result, lineage)
    return experiment.registry.register(name, experiment.runs.get(result.run_id), tags, text)
