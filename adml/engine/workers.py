"""Where jobs run: in this process, in local processes, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any

import loky
import psutil
from loky.backend import get_context

from adml import process
from adml.errors import UserError, option

GPU_JOBS = 4  # by default; each process takes its own share of the GPU's memory


class Workers(ExitStack):
    """No worker is started until the first job. Leaving the `with` block stops whatever still runs."""

    def __init__(self, jobs: int | None = None, scheduler: str | None = None, *, gpu: bool = False) -> None:
        super().__init__()
        self.jobs = jobs or min(loky.cpu_count(), GPU_JOBS if gpu else loky.cpu_count())
        self.scheduler = scheduler

    @property
    def capacity(self) -> int:
        """How many jobs to keep submitted: a worker should never wait while the driver writes."""
        if self.scheduler:
            return 2 * max(1, len(self._cluster.nthreads()))
        return 1 if self.jobs == 1 else self.jobs + 1

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        """Any failure, that of a broken pool included, comes out of the future."""
        future: Future = Future()
        try:
            if self.scheduler or self.jobs > 1:
                with process.worker_environment():
                    return self._executor.submit(function, *arguments)
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def finished(self, futures: Collection[Future]) -> set[Future]:
        """Wait until some of the futures have ended."""
        done = wait(futures, return_when=FIRST_COMPLETED).done
        if any(future.cancelled() for future in done):
            raise UserError(f"Lost the Dask scheduler at {self.scheduler}. Run again; finished work is kept.")
        return done

    def restart(self) -> None:
        """Replace a pool that a worker's death has broken."""
        self.__dict__.pop("_executor", None)

    @cached_property
    def _cluster(self) -> Any:
        try:
            from distributed import Client

            return self.enter_context(Client(self.scheduler, timeout=20, set_as_default=False))
        except ImportError:
            raise UserError(
                f"{option('scheduler')} needs Dask. Install adml with its 'cluster' extra."
            ) from None
        except (OSError, ValueError):
            raise UserError(f"No Dask scheduler answers at {self.scheduler}.") from None

    @cached_property
    def _executor(self) -> Executor:
        if self.scheduler:
            return self._cluster.get_executor(pure=False)
        context = get_context(process.start_method)
        pool = loky.ProcessPoolExecutor(
            self.jobs, context=context, initializer=_follow, initargs=(os.getpid(),)
        )
        self.callback(pool.shutdown, kill_workers=True)
        return pool


def died(future: Future) -> bool:
    """Dask moves a lost worker's job to another, and says KilledWorker when it keeps killing them."""
    error = future.exception()
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"


def _follow(driver: int) -> None:
    """The driver handles Ctrl-C; a worker only has to end when the driver does, however that comes."""

    def watch(parent: psutil.Process) -> None:
        with suppress(psutil.Error):
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    process.collect_less()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, args=(psutil.Process(driver),), daemon=True).start()
