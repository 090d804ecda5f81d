"""Process-wide settings. They are for adml's own processes, the commands and the workers, and never for a
program that imports it."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import gettempdir

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h

# Of workers. loky's own starts a fresh interpreter, and so needs no `if __name__ == "__main__"` in a script.
start_method = "loky"


def collect_less() -> None:
    """Spend less time on giving memory back."""
    gc.set_threshold(100_000)  # torch and MLflow import many lasting objects, and rescanning them is slow
    atexit.register(gc.freeze)
    # glibc would return each training step's tensors to the system, and fault them in again for the next.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**28)


@contextmanager
def worker_environment() -> Iterator[None]:
    """A process started here imports as this one does, and not a user's select.py from the working folder."""
    changes = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    changes["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"  # loky would take a large cohort for a leak, and restart
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del os.environ[name]
        os.environ.update(before)


def preload_workers() -> None:
    """Have a fork server import what workers need, while this process imports its own.

    Workers then start at once, and share the libraries' memory.
    """
    global start_method
    if sys.platform == "linux" and len(os.fsencode(gettempdir())) < 70:  # its socket's path must be short
        from multiprocessing import forkserver

        start_method = "forkserver"
        forkserver.set_forkserver_preload(["adml.engine.preload"])
        with worker_environment():
            forkserver.ensure_running()
