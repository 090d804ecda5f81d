"""Fitted steps, found again by their keys. Whole steps are files of one run; a trial's stay in memory."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from adml.data.cohort import safe_name
from adml.engine.jobs import Done, Job
from adml.errors import UserError
from adml.models import state
from adml.models.state import State
from adml.models.steps import Cache, Step, in_order
from adml.tracking.runs import KEY, Record, Runs

NAME = "fitted steps"
DESCRIPTION = (
    "The steps that models are made of, as fitted in each fold. Later runs reuse them. Deleting this run "
    "loses no score and no model: steps are fitted again when they are needed."
)


class StepCache:
    def __init__(self, runs: Runs) -> None:
        self.runs = runs
        self._held: dict[int, Cache] = defaultdict(dict)  # by fold, for its study's trials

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
            return self._save(job, done.fitted)
        for key, states in done.fitted.items():
            self._held[job.fold].setdefault(key, {}).update(states)

    def keep_only(self, job: Job) -> None:
        """Of the states held for the job's fold, forget those that are not its own."""
        self._held[job.fold] = {k: states for k, states in self._held[job.fold].items() if k in job.all_steps}

    def commit(self, job: Job, n_splits: int) -> None:
        """Store the job's steps that trials have fitted on every inner split, and forget the rest."""
        held = self._held.pop(job.fold, {})
        whole = [key for key in job.all_steps if len(held.get(key, ())) == n_splits]
        self._save(job, {key: held[key] for key in whole if not self._load(job, key)})

    @cached_property
    def _run(self) -> Record:
        """Processes that each make one at the same moment go on with the first."""
        if not self.runs.find(NAME):
            self.runs.log(NAME, DESCRIPTION, key=NAME)
        return self.runs.search({KEY: NAME})[-1]

    def _find(self, job: Job, key: str) -> dict[int, State]:
        if job.split is None:
            return self._load(job, key)
        held = self._held[job.fold]
        if key not in held:
            held[key] = self._load(job, key)
        return {job.split: held[key][job.split]} if job.split in held[key] else {}

    def _load(self, job: Job, key: str) -> dict[int, State]:
        if data := self.runs.store.download(self._run.artifact_uri, _file(job, key)):
            with suppress(UserError):  # damaged or half written, so it is fitted again
                return dict(enumerate(state.loads(data)))
        return {}

    def _save(self, job: Job, fitted: Cache) -> None:
        for key, states in fitted.items():
            if job.all_steps[key].per_subject and not self._run.tags.get("adml.holds_rows"):
                self._run.tags["adml.holds_rows"] = "True"
                self.runs.write(self._run.run_id, tags={"adml.holds_rows": True})
            data = state.dumps([states[k] for k in sorted(states)])
            self.runs.store.upload(self._run.artifact_uri, _file(job, key), data)


def _file(job: Job, key: str) -> str:
    return f"{job.root[:24]}/{safe_name(job.all_steps[key].name)}-{key}.safetensors"
