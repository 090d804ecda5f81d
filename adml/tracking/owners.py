"""Which process is writing a run or holding the lock, and whether it is still alive."""

import re
import socket

import psutil
from mlflow import MlflowClient

from adml.tracking.store import every

OWNER = "adml.owner"  # run tag: the process that is writing it


def this_process() -> str:
    return _name(psutil.Process())


def is_alive(owner: str) -> bool | None:
    """Whether the process that `this_process` named is running. None if that cannot be seen from here."""
    if not (parts := re.fullmatch(r"(.*):(\d+):-?\d+", owner)) or parts[1] != socket.gethostname():
        return None
    try:
        process = psutil.Process(int(parts[2]))
        return _name(process) == owner and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:  # another user's
        return None


def _name(process: psutil.Process) -> str:
    return f"{socket.gethostname()}:{process.pid}:{process.create_time() - psutil.boot_time():.0f}"


def close_abandoned(client: MlflowClient) -> int:
    """Mark as KILLED the runs whose process died. Returns how many there were."""
    experiments = [experiment.experiment_id for experiment in every(client.search_experiments)]
    running = every(client.search_runs, experiments, "attributes.status = 'RUNNING'")
    dead = [run for run in running if is_alive(run.data.tags.get(OWNER, "")) is False]
    for run in dead:
        client.set_terminated(run.info.run_id, "KILLED")
    return len(dead)
