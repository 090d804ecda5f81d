"""Where jobs run: in this process, in local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cached_property
from tempfile import gettempdir
from typing import Any

from joblib import cpu_count

from adml import collect_less
from adml.errors import UserError

GPU_JOBS = 4  # by default; each process takes its own share of the GPU's memory
# Never a fork of the driver, which neither CUDA nor OpenMP survives. The fork server's socket lies in the
# temporary folder, and a socket's path must be short.
_START = "forkserver" if sys.platform == "linux" and len(os.fsencode(gettempdir())) < 70 else "spawn"


def start_fork_server(jobs: int | None) -> None:
    """Have one process import what all workers need. Called early, it does so while the driver imports."""
    if _START == "forkserver" and (jobs or cpu_count()) > 1:
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload(["adml.engine.preload"])
        with _own_import_path():
            forkserver.ensure_running()


@contextmanager
def _own_import_path() -> Iterator[None]:
    """A process started here imports as the driver does, and not a user's select.py from this folder."""
    changes = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del os.environ[name]
        os.environ.update(before)


class Workers(ExitStack):
    """No worker is started until the first job. Leaving the `with` block stops whatever still runs."""

    def __init__(self, jobs: int | None = None, scheduler: str | None = None, *, gpu: bool = False) -> None:
        super().__init__()
        self.jobs = jobs or min(cpu_count(), GPU_JOBS if gpu else cpu_count())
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
                with _own_import_path():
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
        del self._executor

    @cached_property
    def _cluster(self) -> Any:
        try:
            from distributed import Client

            return self.enter_context(Client(self.scheduler, timeout=20, set_as_default=False))
        except ImportError:
            raise UserError("--scheduler needs Dask. Install adml with its 'cluster' extra.") from None
        except (OSError, ValueError):
            raise UserError(f"No Dask scheduler answers at {self.scheduler}.") from None

    @cached_property
    def _executor(self) -> Executor:
        if self.scheduler:
            return self._cluster.get_executor(pure=False)
        start_fork_server(self.jobs)
        pool = ProcessPoolExecutor(self.jobs, multiprocessing.get_context(_START), _follow_driver)
        self.callback(_stop, pool)
        return pool


def _stop(pool: ProcessPoolExecutor) -> None:
    for process in list((pool._processes or {}).values()):
        process.kill()
    pool.shutdown(cancel_futures=True)


def _follow_driver() -> None:
    """The driver handles Ctrl-C; a worker only has to end when the driver does, however that comes."""

    def watch() -> None:
        driver = multiprocessing.parent_process()
        assert driver is not None
        driver.join()
        os._exit(1)

    collect_less()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
