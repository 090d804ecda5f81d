"""Running studies side by side: the states that each keeps, and its inner fits on the workers."""

from collections import defaultdict, deque
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, closing
from typing import Any

from adml.engine.experiment import Experiment
from adml.engine.jobs import Done, Job
from adml.engine.workers import Workers
from adml.models.base import Classifier
from adml.models.state import State
from adml.models.steps import in_order
from adml.tuning.objective import InnerFit, Objective, Reply

Search = Generator[InnerFit, Reply, Any]  # yields one fit at a time, and is sent each one's reply
DIED = Reply(failure="Its worker died each time, perhaps for lack of memory.")


class States:
    """One study's fitted steps, in the driver's memory."""

    def __init__(self, experiment: Experiment, fold: int, objective: Objective) -> None:
        self.experiment, self.fold, self.objective = experiment, fold, objective
        self.train = experiment.subjects(fold)[0]
        self.states: dict[str, dict[int, State]] = defaultdict(dict)  # step key -> inner split -> state
        self.seconds: dict[str, float] = defaultdict(float)  # of the steps that were fitted, not loaded

    def load(self, model: Classifier) -> None:
        """Take whichever of the model's steps the store has."""
        for key, states in self.experiment.stored(self._job(model)).items():
            self.states[key] = dict(enumerate(states))

    def fit(self, model: Classifier, index: int) -> InnerFit:
        root = self.experiment.root(model, self.fold)
        known = self.needed(model, root, index)
        return InnerFit(
            self.objective, model, self.train.X, self.train.y, self.train.groups, root, index, known
        )

    def needed(self, model: Classifier, root: str, index: int) -> dict[str, State]:
        """The states at hand that are scored, or that a step still to be fitted starts from."""
        steps = self.objective.steps(model)
        missing = in_order(steps, lambda step: index in self.states[step.key(root)])
        keys = [step.key(root) for step in (*steps, *(need for step in missing for need in step.needs))]
        return {key: self.states[key][index] for key in keys if index in self.states[key]}

    def add(self, index: int, reply: Reply) -> None:
        for key, (state, seconds) in reply.fitted.items():
            self.states[key][index] = state
            self.seconds[key] += seconds

    def keep_only(self, model: Classifier) -> None:
        root = self.experiment.root(model, self.fold)
        for key in self.states.keys() - {step.key(root) for step in self._job(model).steps}:
            del self.states[key]
            self.seconds.pop(key, None)

    def store(self, model: Classifier, n_splits: int) -> None:
        """Log the model's steps that were fitted on every inner split, for `train` to find."""
        fitted = {
            key: [self.states[key][index] for index in range(n_splits)]
            for key in self.seconds
            if len(self.states[key]) == n_splits and not self.experiment.runs.find(key)
        }
        self.experiment.store(self._job(model), Done(fitted, self.seconds, None))

    def _job(self, model: Classifier) -> Job:
        return Job("", model, self.fold, in_order(self.objective.steps(model)), lambda fit: None)


def side_by_side(workers: Workers, searches: Sequence[Search]) -> list[Any]:
    """Advance the searches in turn, each with one fit in flight, and return what each returns."""
    ready: deque[tuple[Search, Any]] = deque((search, None) for search in searches)
    running: dict[Future, tuple[Search, InnerFit]] = {}
    ended = {}
    with ExitStack() as stack:
        for search in searches:
            stack.enter_context(closing(search))
        while ready or running:
            while ready and len(running) < workers.capacity:
                search, reply = ready.popleft()
                try:
                    fit = search.send(reply)
                except StopIteration as stop:
                    ended[search] = stop.value
                else:
                    running[workers.submit(InnerFit.run, fit)] = search, fit
            done = workers.finished(running)
            if any(isinstance(future.exception(), BrokenExecutor) for future in done):
                # One death ends all of a local pool's jobs. Only running each alone shows whose it was.
                workers.restart()
                ready.extend((search, _alone(workers, fit)) for search, fit in running.values())
                running.clear()
            else:
                ready.extend((running.pop(future)[0], _reply(future)) for future in done)
    return [ended[search] for search in searches]


def _alone(workers: Workers, fit: InnerFit) -> Reply:
    try:
        return _reply(workers.submit(InnerFit.run, fit))
    except BrokenExecutor:
        workers.restart()
        return DIED


def _reply(future: Future) -> Reply:
    # Dask moves a lost worker's job to another, and gives up like this when it keeps killing them.
    return DIED if type(future.exception()).__name__ == "KilledWorker" else future.result()
