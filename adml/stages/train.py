"""The training stages: cross-validate models, fit them on all subjects and register them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from adml.engine import card, outcomes, results
from adml.engine.experiment import Experiment
from adml.engine.jobs import Job, mean_curves
from adml.engine.plan import Candidate
from adml.engine.results import KIND, MODEL_FILE, RESULT, Result
from adml.errors import UserError
from adml.methods import catalog
from adml.models import state
from adml.models.keys import source_digest
from adml.models.preprocessing.preprocessor import Preprocessor
from adml.models.settings import dotted
from adml.models.state import State
from adml.models.steps import in_order
from adml.serving import served
from adml.tracking import packaging
from adml.tracking.registry import Version

KINDS = ("generator", "encoder", "classifier")


@dataclass
class _Task:
    """One kind of result for one model."""

    model: Candidate
    kind: str
    key: str
    jobs: list[Job]
    upstream: dict[str, str]
    outcomes: dict[int, State] = field(default_factory=dict)


def stage_of(method: str, kind: str = "classifier") -> str:
    """The entry point that makes this result."""
    fusing = {"graph_fusion": "fuse", "mffgcn": "mffgcn", "stacked_fusion": "run"}
    return {"generator": "synthesize", "encoder": "pretrain"}.get(kind) or fusing.get(method, "baselines")


def run_stage(experiment: Experiment, stage: str, kind: str) -> list[Result]:
    """Train the models that --models names, or else the pipeline's models that belong to this stage."""
    home = stage if kind == "classifier" else "fuse"
    models = [
        m
        for m in experiment.models
        if experiment.plan.chosen or stage_of(catalog.method_of(m.estimator)) == home
    ]
    if not (found := train(experiment, models, kind)):
        raise UserError(f"None of the models has a '{stage}' stage. Name one with --models.")
    return found


def train(experiment: Experiment, models: Sequence[Candidate], kind: str = "classifier") -> list[Result]:
    """Each model's result of this kind, with those upstream of it. Whatever is stored is reused."""
    tasks: dict[str, _Task] = {}
    wanted = []
    for model in models:
        upstream: dict[str, str] = {}
        for each in KINDS[: KINDS.index(kind) + 1]:
            if outcomes.steps(model.estimator, each):
                task = _task(experiment, model, each, dict(upstream))
                upstream[each] = tasks.setdefault(task.key, task).key
        wanted += [(model.label, upstream[kind])] if kind in upstream else []
    found = {key: results.read(experiment, experiment.runs.find(key)) for key in tasks}
    todo = {id(job): task for task in tasks.values() if not found[task.key] for job in task.jobs}
    jobs = [job for task in tasks.values() for job in task.jobs if id(job) in todo]
    for job, outcome in experiment.run(jobs, f"Training on {experiment.cohort.name}"):
        task = todo[id(job)]
        task.outcomes[job.fold] = outcome
        if len(task.outcomes) == len(task.jobs):
            with experiment.registry.locked():  # another process may have finished the same work
                found[task.key] = results.read(experiment, experiment.runs.find(task.key)) or _log(
                    experiment, task
                )
    finished = {key: result for key, result in found.items() if result}
    for result in finished.values():
        register(experiment, result)
    return [replace(finished[key], label=label) for label, key in wanted]


def _task(experiment: Experiment, model: Candidate, kind: str, upstream: dict[str, str]) -> _Task:
    jobs = []
    for fold in range(len(experiment.folds) + 1):
        estimator = model.for_fold(fold)
        work = outcomes.evidence if fold < len(experiment.folds) else outcomes.final
        jobs.append(Job(model.label, estimator, fold, outcomes.steps(estimator, kind), partial(work, kind)))
    steps = [[step.key(experiment.root(job.model, job.fold)) for step in job.steps] for job in jobs]
    # A generator or encoder that several models share is one result; a classifier is known by its label.
    finish = [[job.model.calibrate, job.model.specificity, job.model.decide] for job in jobs]
    own = [model.label, model.ablation, finish] if kind == "classifier" else []
    recipe = experiment.cohort.recipe.to_json(), experiment.cohort.classes
    key = state.digest(
        kind,
        experiment.scope,
        steps,
        own,
        recipe,
        source_digest("evaluation", "engine/outcomes.py", "engine/results.py"),
    )
    return _Task(model, kind, key, jobs, upstream)


def _log(experiment: Experiment, task: _Task) -> Result:
    model, cohort = task.model, experiment.cohort
    *folds, final = (task.outcomes.pop(job.fold) for job in task.jobs)
    settings = [e.to_dict() | {"layout": None} for e in model.tuned or [model.estimator]]
    method = catalog.method_of(model.estimator)
    metrics, spread = results.summarise(experiment, folds)
    result = Result(
        task.kind,
        model.label,
        method,
        model.ablation,
        settings,
        folds,
        metrics,
        spread,
        final["facts"],
        task.upstream,
        task.key,
    )
    about = {"name": cohort.name, "classes": cohort.classes, "simulated": cohort.simulated}
    about["digest"] = cohort.digest
    stored = final | {"kind": task.kind, "cohort": about, "recipe": cohort.recipe.to_json()}
    if task.kind == "classifier":
        stored["fingerprints"] = served.fingerprints(Preprocessor(final["model"]["state"]["table"]), cohort.X)
    stored["check"] = served.checks(stored)
    data, stage = state.dumps(stored), stage_of(method, task.kind)
    by_fold = {f"by_fold/{name}": [fold["metrics"].get(name) for fold in folds] for name in metrics}
    described = {"stage": stage, "model": model.label, "method": method, "tuned": bool(model.tuned)}
    with TemporaryDirectory() as folder:
        packaging.save(data, Path(folder, packaging.FOLDER))
        Path(folder, MODEL_FILE).unlink()  # it goes with `files`, which are checksummed
        record = experiment.runs.log(
            model.label if task.kind == "classifier" else f"{stage} · {model.label}",
            key=task.key,
            params=described | dotted({"splits": experiment.plan.splits.model_dump()} | settings[-1]),
            metrics=metrics | {f"sd/{name}": value for name, value in spread.items()},
            series={**by_fold, **mean_curves(folds)},
            tags=experiment.scope
            | {KIND: task.kind, "simulated": cohort.simulated, "adml.holds_rows": result.facts["holds_rows"]},
            files={RESULT: state.dumps(asdict(result)), MODEL_FILE: data},
            folder=Path(folder),
        )
    for job in task.jobs:
        for step in in_order(job.steps):
            if child := experiment.unparented.pop(step.key(experiment.root(job.model, job.fold)), None):
                experiment.runs.adopt(child, record.run_id)
    experiment.results[record.run_id] = replace(result, run_id=record.run_id, reused=True)
    return replace(result, run_id=record.run_id)


def register(experiment: Experiment, result: Result) -> Version:
    """The result's version in the registry, made now if it has none."""
    name = f"{experiment.cohort.name}-{result.kind}"
    if version := experiment.registry.version_of(name, result.run_id):
        return version
    lineage = {}
    for kind in result.upstream:
        if behind := results.upstream(experiment, result, kind):
            lineage[kind] = register(experiment, behind)
    tags, text = card.describe(experiment, result, lineage)
    return experiment.registry.register(name, experiment.runs.get(result.run_id), tags, text)
