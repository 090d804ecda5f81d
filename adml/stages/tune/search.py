"""Nested studies: each fold, and the fit on all subjects, chooses settings on its own training subjects."""

import math
import time
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adml import sqlite
from adml.engine import console
from adml.engine.experiment import Experiment
from adml.engine.plan import Candidate
from adml.engine.results import Result
from adml.errors import FitError, UserError, did_you_mean
from adml.models.keys import digest, source_digest
from adml.stages.train import train
from adml.stages.tune.study_runs import StudyRuns
from adml.stages.tune.tune_jobs import States, side_by_side
from adml.tracking import store
from adml.tuning.objective import CalibratedLoss, HeldOutDistance, InnerFit, Objective, Reply
from adml.tuning.space import Space, space_for
from adml.tuning.storage import StudyStorage
from adml.tuning.study import Study, Trial


@dataclass(frozen=True)
class Budget:
    """Whichever runs out first. Every study gets its first trial, and a trial that has begun is finished."""

    trials: int | None = None  # per study, counting stored ones
    minutes: float | None = None  # for all of a model's studies, from now


@dataclass(frozen=True)
class StudyOutcome:
    """How one study ended."""

    fold: str
    study: str  # its name in the storage
    run_id: str
    trials: list[Trial]
    chosen: Trial

    def summary(self) -> dict[str, Any]:
        about = {"fold": self.fold, "study": self.study, "run_id": self.run_id}
        counts = dict(Counter(trial.state for trial in self.trials))
        return about | {
            "trials": counts,
            "chosen_trial": self.chosen.number,
            "settings": self.chosen.settings,
        }


def open_storage(address: str | None = None) -> StudyStorage:
    """By default, optuna.db beside the MLflow store, or in this folder if that is a server."""
    return StudyStorage(
        address or sqlite.address((store.database() or Path("mlflow.db")).with_name("optuna.db"))
    )


def tune(
    experiment: Experiment, budget: Budget, storage: StudyStorage, *, generator: bool = False
) -> tuple[list[Result], dict[str, list[StudyOutcome]]]:
    """Tune the experiment's models, or their generators alone, and train them with the chosen settings."""
    objective: Objective = HeldOutDistance() if generator else CalibratedLoss()
    tuned, choices = [], {}
    for model, space in _spaces(experiment, generator):
        label = f"{model.label}_tuned"
        found = choices[label] = search(experiment, model.label, space, objective, budget, storage)
        estimators = tuple(space.model(choice.chosen.settings) for choice in found)
        tuned.append(Candidate(label, estimators[-1], model.ablation, estimators))
        _announce(model.label, found)
    return train(experiment, tuned, objective.kind), choices


def search(
    experiment: Experiment,
    label: str,
    space: Space,
    objective: Objective,
    budget: Budget,
    storage: StudyStorage,
    folds: Sequence[int] | None = None,
) -> list[StudyOutcome]:
    """Run a study in each of these folds: by default in all, and last on all subjects."""
    deadline = time.monotonic() + 60 * (budget.minutes or math.inf)
    studies = {}
    for fold in range(len(experiment.folds) + 1) if folds is None else folds:
        settings = space.base.to_dict() | {"device": None}  # the root has the device that "auto" stands for
        searched = [settings, space.describe(), objective.kind, experiment.plan.seed]
        identity = digest(experiment.root(space.base, fold), searched, source_digest("tuning", "evaluation"))
        name = f"{experiment.cohort.name} · {label} · {experiment.fold_name(fold)} · {identity}"
        studies[fold] = Study(storage, name, space, experiment.plan.seed, budget.trials)

    def goes_on(study: Study) -> bool:
        return not study.trials or (len(study.trials) != budget.trials and time.monotonic() < deadline)

    left = sum(budget.trials - len(study.trials) for study in studies.values()) if budget.trials else 0
    if budget.minutes:
        console.say(f"Tuning {label} for up to {budget.minutes:g} minutes")
    with console.progress(f"Tuning {label}", left) as advance:
        searches = [
            _search(
                StudyRuns(experiment, study, label, fold),
                States(experiment, fold, objective),
                goes_on,
                advance,
            )
            for fold, study in studies.items()
        ]
        return side_by_side(experiment.workers, searches)


def _search(
    log: StudyRuns, states: States, goes_on: Callable[[Study], bool], advance: Callable[[], None]
) -> Generator[InnerFit, Reply, StudyOutcome]:
    study = log.study
    if not goes_on(study) and study.chosen and (record := log.runs.find(log.key)):
        return StudyOutcome(log.where, study.name, record.run_id, study.trials, study.chosen)
    with log.runs.running(log.title) as run_id:
        log.gather(run_id)
        states.load(study.space.model(study.chosen.settings if study.chosen else {}))
        while goes_on(study):
            trial = study.ask()
            yield from _trial(study, trial, states)
            if study.tell(trial):
                log.log_trial(run_id, trial)
            # Every trial starts from the choice so far, so no other states will be asked for.
            states.keep_only(study.space.model((study.chosen or trial).settings))
            advance()
        if (chosen := study.chosen) is None:
            raise FitError(
                f"{log.label}, {log.where}: all {len(study.trials)} trials failed. The first: "
                f"{study.trials[0].failure} Change the settings or the space, or allow more --trials."
            )
        states.store(study.space.model(chosen.settings), len(chosen.scores))
        log.log_study(run_id, chosen)
    return StudyOutcome(log.where, study.name, run_id, study.trials, chosen)


def _trial(study: Study, trial: Trial, states: States) -> Generator[InnerFit, Reply, None]:
    model = study.space.model(trial.settings)
    measured: list[Any] = []
    while trial.state == "running":
        reply = yield states.fit(model, len(measured))
        states.add(len(measured), reply)
        if reply.failure:
            trial.state, trial.failure = "failed", reply.failure
            return
        measured.append(reply.measured)
        trial.scores.append(states.objective.score(measured))
        if len(measured) == reply.n_splits:
            trial.state = "complete"
        elif study.should_prune(trial):
            trial.state = "pruned"


def _spaces(experiment: Experiment, generator: bool) -> list[tuple[Candidate, Space]]:
    """The models that have something to search. Every space is checked before any study starts."""
    pipeline, found = experiment.plan, []
    labels = [*pipeline.models, *(model.label for model in experiment.models)]
    for label in pipeline.spaces:
        if label not in labels:
            raise UserError(f"'spaces' names '{label}', which is not a model.{did_you_mean(label, labels)}")
    for model in experiment.models:
        # A model made by `each_modality` falls back on the space of the entry that made it.
        makers = [
            k for k, e in pipeline.models.items() if e.each_modality and model.label.startswith(f"{k}_")
        ]
        changes = next((pipeline.spaces[k] for k in (model.label, *makers) if k in pipeline.spaces), None)
        try:
            space = space_for(model.estimator, changes)
        except UserError as error:
            raise UserError(f"The space of {model.label}: {error}") from None
        space = space.only("generator") if generator else space
        if space.dimensions:
            found.append((model, space))
        else:
            console.say(f"Left out {model.label}: it has no {'generator ' * generator}settings to search.")
    if not found:
        raise UserError("There is nothing to tune. Name other --models, or give 'spaces' in a pipeline file.")
    return found


def _announce(label: str, choices: Sequence[StudyOutcome]) -> None:
    for choice in choices:
        counts = ", ".join(f"{count} {state}" for state, count in choice.summary()["trials"].items())
        verdict = f"chose trial {choice.chosen.number}" if choice.chosen.number else "kept its settings"
        console.say(f"{label}, {choice.fold}: {verdict} ({counts})")
    final = choices[-1]
    for key, value in final.chosen.settings.items():
        if value != final.trials[0].settings.get(key):
            console.say(f"  {key}: {f'{value:.3g}' if isinstance(value, float) else value}")
    console.say(f"  As a pipeline file: mlflow artifacts download -r {final.run_id} -a pipeline.yaml -d .")
