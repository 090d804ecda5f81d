"""Runs a peer's script, unless its result for the same data, folds, settings and version is kept."""

import ast
import hashlib
import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.accuracy.peers.catalog import Peer
from benchmarks.accuracy.results import Result
from benchmarks.accuracy.tables import BUILT_IN, Dataset

SCRIPTS = Path(__file__).parent
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def job_of(peer: Peer, table: Dataset, fold: np.ndarray) -> str:
    """All that the script is given, as JSON."""
    settings = peer.settings
    if peer.checkout:  # it makes a built-in cohort's layout itself, with its own classes
        settings = settings | {"cohort": table.name if table.name in BUILT_IN else None}
    return json.dumps(
        {"X": table.X.to_dict("list"), "y": table.y.tolist(), "fold": fold.tolist(), "settings": settings}
    )


def key_of(peer: Peer, job: str) -> str:
    """The scripts hold settings too, so their code is part of it, though not their comments."""
    code = [ast.dump(ast.parse((SCRIPTS / name).read_text())) for name in (peer.script, "job.py")]
    return hashlib.sha256(json.dumps([job, peer.version, code]).encode()).hexdigest()[:24]


def peer_result(peer: Peer, table: Dataset, fold: np.ndarray, folder: Path) -> Result:
    job = job_of(peer, table, fold)
    path = folder / f"{table.name}-{peer.name}-{key_of(peer, job)}.json"
    if not path.exists():
        with TemporaryDirectory(dir=folder) as scratch:
            given, written = Path(scratch, "job.json"), Path(scratch, "out.json")
            given.write_text(job)
            environment = os.environ | ONE_THREAD | {"PYTHONPATH": str(peer.checkout or "")}
            command = [peer.python, SCRIPTS / peer.script, given, written]
            subprocess.run(command, check=True, env=environment, stdout=2)  # our stdout is the Markdown
            written.replace(path)  # only a whole result is ever found
    kept = json.loads(path.read_text())
    return Result(np.array(kept["p"]), kept["seconds"])
