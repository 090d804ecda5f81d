"""One cohort under one pipeline: its folds, and jobs run through the store of finished steps."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from adml.data.cohort import Cohort
from adml.data.splits import outer_splits
from adml.engine import console, jobs
from adml.engine.jobs import Done, Job, Subjects, mean_curves, mean_metrics
from adml.engine.plan import Plan
from adml.engine.workers import Workers
from adml.errors import UserError
from adml.evaluation.selection import Judgement
from adml.models import state
from adml.models.base import Classifier
from adml.models.keys import root_of, rows_digest
from adml.models.settings import dotted
from adml.models.steps import Cache, Step, in_order
from adml.tracking.registry import Registry
from adml.tracking.runs import PARENT, Record, Runs

STATES = "states.safetensors"


class Experiment:
    def __init__(
        self,
        cohort: Cohort,
        pipeline: Plan,
        workers: Workers,
        device: str = "auto",
        dry_run: bool = False,
    ) -> None:
        """A dry run writes nothing to the store."""
        self.cohort, self.plan, self.workers, self.dry_run = cohort, pipeline, workers, dry_run
        self.y: np.ndarray = pd.Index(cohort.classes).get_indexer(cohort.y)
        self.folds = outer_splits(cohort, **pipeline.splits.model_dump(), seed=pipeline.seed)
        self.models, notes = pipeline.build(cohort, device)
        for note in notes:
            console.say(note)
        # Scores compare only where these agree.
        self.scope = {"adml.data": cohort.digest, "adml.folds": state.digest([f.test for f in self.folds])}
        self.runs = Runs(
            cohort.name, ("Simulated data. " if cohort.simulated else "") + cohort.credit, read_only=dry_run
        )
        self.registry = Registry(self.runs.client)
        self.unparented: dict[str, str] = {}  # step key -> its run, until a summary run adopts it
        self.results: dict[str, Any] = {}  # run id -> its `Result`, or None if that cannot be used
        self.judgements: dict[tuple[str, ...], Judgement] = {}  # by metric, winner and candidates
        self._rows: dict[int, str] = {}
        self._setups: WeakKeyDictionary[Classifier, str] = WeakKeyDictionary()

    def fold_name(self, fold: int) -> str:
        if fold == len(self.folds):
            return "all subjects"
        return (
            f"fold {fold + 1}"
            if self.folds[-1].repeat == 0
            else f"repeat {self.folds[fold].repeat + 1} fold {self.folds[fold].index + 1}"
        )

    def subjects(self, fold: int) -> tuple[Subjects, Subjects]:
        """Training and test subjects. One past the last fold, everyone trains."""
        everyone = np.arange(len(self.y))
        parts = (
            (everyone, everyone[:0])
            if fold == len(self.folds)
            else (self.folds[fold].train, self.folds[fold].test)
        )
        train, test = (
            Subjects(self.cohort.X.iloc[rows], self.y[rows], self.cohort.groups[rows]) for rows in parts
        )
        return train, test

    def root(self, model: Classifier, fold: int) -> str:
        """The root of the model's step keys in this fold."""
        if fold not in self._rows:
            train = self.subjects(fold)[0]
            self._rows[fold] = rows_digest(train.X, train.y, train.groups)
        if model not in self._setups:
            self._setups[model] = model.setup(model.layout_for(self.cohort.X))
        return root_of(self._rows[fold], self._setups[model])

    def run(self, todo: Sequence[Job], title: str) -> Iterator[tuple[Job, Any]]:
        """Yield each job with its outcome as it ends. Steps are stored as they come, and fitted only once."""
        waiting = {job_id: self._keys(job) for job_id, job in enumerate(todo)}
        running: dict[Future, tuple[Job, set[str]]] = {}
        with console.progress(title, len(todo)) as advance:
            while waiting or running:
                for job_id, keys in list(waiting.items()):
                    if len(running) < self.workers.capacity and not any(
                        keys & busy for _, busy in running.values()
                    ):
                        known = self.stored(todo[job_id])
                        running[self.submit(todo[job_id], known)] = (
                            todo[job_id],
                            self._keys(todo[job_id], known),
                        )
                        del waiting[job_id]
                for future in self.workers.finished(running):
                    job, _ = running.pop(future)
                    done = self._result(job, future)
                    self.store(job, done)
                    advance()
                    yield job, done.outcome

    def submit(self, job: Job, known: Cache) -> Future:
        arguments = *self.subjects(job.fold), self.cohort.classes, known, self.root(job.model, job.fold)
        return self.workers.submit(jobs.run, job, *arguments)

    def stored(self, job: Job) -> Cache:
        """The states that the job needs and that the store has."""
        root, known = self.root(job.model, job.fold), {}

        def load(step: Step) -> bool:
            key = step.key(root)
            if (
                key not in known
                and (record := self.runs.find(key))
                and (data := self.runs.read(record, STATES))
            ):
                known[key] = state.loads(data)
                self._note_orphan(key, record)
            return key in known

        in_order(job.steps, load)
        return known

    def store(self, job: Job, done: Done) -> None:
        """Log one run for each step that the job fitted."""
        root = self.root(job.model, job.fold)
        for step in in_order(job.steps):
            if states := done.fitted.get(key := step.key(root)):
                record = self.runs.log(
                    f"{step.name} · {self.fold_name(job.fold)}",
                    started=time.time() - done.seconds.get(key, 0),
                    key=key,
                    params=dotted(step.settings.to_dict(), f"{step.name}."),
                    metrics=mean_metrics(states),
                    series=mean_curves(states),
                    tags={"adml.step": step.name, "adml.holds_rows": step.per_subject},
                    files={STATES: state.dumps(states)},
                )
                self._note_orphan(key, record)

    def _note_orphan(self, key: str, record: Record) -> None:
        if PARENT not in record.tags:
            self.unparented[key] = record.run_id

    def _keys(self, job: Job, known: Cache | None = None) -> set[str]:
        root = self.root(job.model, job.fold)
        return {step.key(root) for step in in_order(job.steps, lambda step: step.key(root) in (known or {}))}

    def _result(self, job: Job, future: Future) -> Done:
        where = f"{job.label}, {self.fold_name(job.fold)}"
        try:
            return future.result()
        except UserError as error:
            raise type(error)(f"{where}: {error}") from None
        except BrokenExecutor:
            raise UserError(
                f"{where}: a worker died, perhaps for lack of memory. Run again with fewer --jobs; "
                "finished work is kept."
            ) from None
