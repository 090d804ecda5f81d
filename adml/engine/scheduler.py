"""Runs every job, whether it trains, examines or tries out a model.

The rule for failures is the same for all. A job whose worker dies is run once more, alone. If it diverges,
runs out of memory or kills that worker too, its task gets a `FitError`: a study records it and goes on, and
any other work stops there. The steps that were fitted until then are kept.
"""

import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from adml.engine import console, jobs
from adml.engine.experiment import Experiment
from adml.engine.jobs import Done, Job
from adml.engine.workers import died
from adml.errors import FitError, UserError, option

# A task yields one job at a time, and is sent each one's outcome.
Task = Generator[Job, Any, Any]


class _Running(NamedTuple):
    task: Task
    job: Job
    fitting: set[str]  # the keys of the steps that it fits


def run_tasks(experiment: Experiment, tasks: Sequence[Task]) -> Iterator[tuple[Task, Any]]:
    """Advance the tasks in turn, and yield each with what it returns. No step is fitted twice."""
    workers, waiting, running = experiment.workers, dict[Task, Job](), dict[Future, _Running]()

    def advance(task: Task, done: Done) -> Iterator[tuple[Task, Any]]:
        try:
            waiting[task] = task.throw(FitError(done.failure)) if done.failure else task.send(done.outcome)
        except StopIteration as stop:
            yield task, stop.value

    with ExitStack() as stack:
        for task in tasks:
            yield from advance(stack.enter_context(closing(task)), Done())
        while waiting or running:
            capacity = workers.capacity
            for task, job in list(waiting.items()):
                if len(running) < capacity and not any(
                    job.all_steps.keys() & r.fitting for r in running.values()
                ):
                    future, fitting = _submit(experiment, waiting.pop(task))
                    running[future] = _Running(task, job, fitting)
            ended = workers.finished(running)
            # One death ends all of a local pool's jobs. Only running each alone shows whose it was.
            if not workers.scheduler and any(map(died, ended)):
                ended = set(wait(running).done)
                workers.restart()
            for future in [future for future in running if future in ended]:
                task, job, _ = running.pop(future)
                done = _result(experiment, job, future)
                experiment.steps.add(job, done)
                yield from advance(task, done)


def run_jobs(experiment: Experiment, todo: Sequence[Job], title: str) -> Iterator[tuple[Job, Any]]:
    """Yield each job with its outcome as it ends, under a progress bar. A failure ends them all."""

    def single(job: Job) -> Task:
        try:
            return job, (yield job)
        except FitError as error:
            raise FitError(f"{job.label}, {job.fold_name}: {error}") from None

    with console.progress(title, len(todo)) as advance:
        for _, ended in run_tasks(experiment, list(map(single, todo))):
            advance()
            yield ended


def _submit(experiment: Experiment, job: Job) -> tuple[Future, set[str]]:
    experiment.started.setdefault(job, time.time())
    known = experiment.steps.known(job)
    subjects = experiment.subjects(job.fold, with_test=job.split is None, with_extra=job.model.takes_extra)
    future = experiment.workers.submit(jobs.run, job, *subjects, experiment.cohort.classes, known)
    return future, {step.key(job.root) for step in job.to_fit(known)}


def _result(experiment: Experiment, job: Job, future: Future) -> Done:
    if died(future) and died(future := _submit(experiment, job)[0]):
        experiment.workers.restart()
        advice = f"Lower {option('jobs')}; finished work is kept."
        return Done(failure=f"Its worker died each time, perhaps for lack of memory. {advice}")
    try:
        return future.result()
    except UserError as error:
        raise type(error)(f"{job.label}, {job.fold_name}: {error}") from None
