"""Fitted steps, found again by their keys. A whole step is an MLflow run; a trial's stay in memory."""

import time
from collections import defaultdict

from adml.engine.jobs import Done, Job
from adml.models import state
from adml.models.settings import dotted
from adml.models.state import State
from adml.models.steps import Cache, Step, in_order, mean_curves, mean_metrics
from adml.tracking.runs import PARENT, Record, Runs

STATES = "states.safetensors"


class StepCache:
    def __init__(self, runs: Runs) -> None:
        self.runs = runs
        self._held: dict[int, Done] = defaultdict(Done)  # by fold, for its study's trials
        self._orphans: dict[str, str] = {}  # step key -> its run, until a result's run adopts it

    def known(self, job: Job) -> Cache:
        """The states at hand that the job uses, or that a step which it has to fit starts from."""
        at_hand: Cache = {}

        def is_at_hand(step: Step) -> bool:
            if (key := step.key(job.root)) not in at_hand and (states := self._find(job, key)):
                at_hand[key] = states
            return key in at_hand

        in_order(job.steps, is_at_hand)
        return at_hand

    def add(self, job: Job, done: Done) -> None:
        if job.split is None:
            return self._log(job, done)
        held = self._held[job.fold]
        for key, states in done.fitted.items():
            held.fitted.setdefault(key, {}).update(states)
            held.seconds[key] = held.seconds.get(key, 0) + done.seconds[key]

    def keep_only(self, job: Job) -> None:
        """Of the states held for the job's fold, forget those that are not its own."""
        held = self._held[job.fold]
        held.fitted = {key: states for key, states in held.fitted.items() if key in job.all_steps}
        held.seconds = {key: seconds for key, seconds in held.seconds.items() if key in job.all_steps}

    def commit(self, job: Job, n_splits: int) -> None:
        """Store the job's steps that trials have fitted on every inner split, and forget the rest."""
        held = self._held.pop(job.fold, Done())
        whole = [key for key in held.seconds if len(held.fitted[key]) == n_splits and not self.runs.find(key)]
        self._log(job, Done({key: held.fitted[key] for key in whole}, held.seconds))

    def adopt(self, job: Job, parent: str) -> None:
        """Show the job's steps under a result's run, unless they stand under another already."""
        for key in job.all_steps.keys() & self._orphans.keys():
            self.runs.adopt(self._orphans.pop(key), parent)

    def _find(self, job: Job, key: str) -> dict[int, State]:
        if job.split is None:
            return self._load(key)
        held = self._held[job.fold].fitted
        if key not in held:
            held[key] = self._load(key)
        return {job.split: held[key][job.split]} if job.split in held[key] else {}

    def _load(self, key: str) -> dict[int, State]:
        if not (record := self.runs.find(key)) or not (data := self.runs.read(record, STATES)):
            return {}
        self._note(key, record)
        return dict(enumerate(state.loads(data)))

    def _log(self, job: Job, done: Done) -> None:
        for key, step in job.all_steps.items():
            if states := [member for _, member in sorted(done.fitted.get(key, {}).items())]:
                record = self.runs.log(
                    f"{step.name} · {job.fold_name}",
                    started=time.time() - done.seconds[key],
                    key=key,
                    params=dotted(step.settings.to_dict(), f"{step.name}."),
                    metrics=mean_metrics(states),
                    series=mean_curves(states),
                    tags={"adml.step": step.name, "adml.holds_rows": step.per_subject},
                    files={STATES: state.dumps(states)},
                )
                self._note(key, record)

    def _note(self, key: str, record: Record) -> None:
        if PARENT not in record.tags:
            self._orphans[key] = record.run_id
