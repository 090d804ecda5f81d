"""Kills, races, full disks and moved folders, with real processes."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import sys
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from adml.tracking.registry import load
from tests.support import (
    answer,
    environment,
    finish,
    free_port,
    invoke,
    server,
    start,
    wait_until,
    write_study,
)

pytestmark = pytest.mark.integration
LIGHT = {"splits": {"folds": 2}, "settings": {"bagging": {"splits": 1}}, "models": ["early_fusion"]}


def query(folder, sql):
    with closing(sqlite3.connect(f"file:{folder}/mlflow.db?mode=ro", uri=True, timeout=30)) as db:
        return db.execute(sql).fetchall()


def finished_steps(folder):
    """Each stored step, with the time at which it was written."""
    return {path: path.stat().st_mtime_ns for path in folder.glob("mlruns/*/*/artifacts/*/*-*.safetensors")}


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def as_in_a_terminal():
    """A shell's background job, as the tests may be, ignores Ctrl-C and passes that on."""
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_run_killed_again_and_again_resumes_to_the_same_scores(tmp_path, monkeypatch):
    (killed := tmp_path / "killed").mkdir()
    study = write_study(killed)
    moments = [
        (signal.SIGKILL, lambda: (killed / "mlflow.db.new").exists()),
        (signal.SIGTERM, lambda: len(finished_steps(killed)) >= 2),
        (signal.SIGINT, lambda: len(finished_steps(killed)) >= 6),
        (signal.SIGKILL, lambda: len(finished_steps(killed)) >= 14),
        (
            signal.SIGKILL,
            lambda: list(killed.glob("mlruns/*/*/artifacts/model")) and len(finished_steps(killed)) >= 21,
        ),
    ]
    for how, when in moments:
        process = start(killed, "adml", "run", *study, "--jobs", 2, preexec_fn=as_in_a_terminal)
        wait_until(lambda process=process, when=when: when() or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
        workers = process.children(recursive=True)
        os.killpg(process.pid, how) if how == signal.SIGINT else process.send_signal(how)  # as Ctrl-C does
        assert process.wait() != 0, (how, process.stderr.read())
        wait_until(lambda workers=workers: not any(map(alive, workers)))
        assert how == signal.SIGKILL or "Traceback" not in process.stderr.read()
    *kept, _ = sorted(
        finished_steps(killed).items(), key=lambda item: item[1]
    )  # the last may be half written
    resumed = json.loads(finish(killed, "adml", "run", *study, "--json"))

    assert dict(kept).items() <= finished_steps(killed).items()
    assert query(killed, "SELECT name FROM runs WHERE status = 'RUNNING'") == []
    assert Counter(query(killed, "SELECT name FROM model_versions")).total() == 4
    assert len(query(killed, "SELECT name FROM registered_models")) == 3
    monkeypatch.chdir(tmp_path)
    calm = answer("fuse", *write_study(tmp_path))
    assert resumed["models"]["graph_fusion"]["log_loss"] == calm["models"]["graph_fusion"]["log_loss"]

    retraining = start(killed, "adml", "run", *study, "--set", "head.lr=0.02")
    before = len(finished_steps(killed))
    wait_until(lambda: len(finished_steps(killed)) >= before + 3)
    retraining.kill()
    monkeypatch.chdir(killed)
    assert invoke("predict", "clinic", "clinic.csv").exit_code == 0


def test_four_commands_at_once_in_an_empty_folder_leave_one_champion(tmp_path):
    study = write_study(tmp_path, pipeline=LIGHT)
    processes = [
        start(tmp_path, "adml", stage, *study, "--json")
        for stage in ("promote", "baselines", "promote", "prepare")
    ]
    outputs = [process.communicate(timeout=600) for process in processes]
    assert [process.returncode for process in processes] == [0] * 4, outputs
    assert json.loads(outputs[0][0])["champion"] == json.loads(outputs[2][0])["champion"]
    assert query(tmp_path, "SELECT alias, version FROM registered_model_aliases") == [("champion", 1)]
    assert len(query(tmp_path, "SELECT version FROM model_versions")) == 1


@pytest.mark.parametrize("scratch", [None, "long" * 30])
def test_workers_start_beside_the_users_scripts_and_under_a_long_temporary_path(folder, scratch):
    study, changes = write_study(folder, pipeline=LIGHT), {}
    if scratch:
        (folder / scratch).mkdir()
        changes["TMPDIR"] = str(folder / scratch)
    for name in ("select", "signal", "torch"):
        (folder / f"{name}.py").write_text("raise SystemExit('This script was run.')")
    done = finish(folder, "adml", "baselines", *study, "--jobs", 2, "--json", env=environment(**changes))
    assert json.loads(done)["models"]["early_fusion"]["auc"] > 0.8


def test_a_full_disk_is_one_message_and_the_next_run_recovers(folder):
    study = write_study(folder, pipeline=LIGHT)

    def full():  # no file may grow past this, which the database and the model both must
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    process = start(folder, "adml", "baselines", *study, preexec_fn=full)
    out, err = process.communicate(timeout=120)
    assert process.returncode == 1 and not out and "Traceback" not in err
    assert "disk" in err or "too large" in err
    assert answer("baselines", *study)["models"]["early_fusion"]["auc"] > 0.85


def test_a_tracking_server_that_is_down_is_one_message(tmp_path):
    down = environment(MLFLOW_TRACKING_URI=f"http://127.0.0.1:{free_port()}")
    process = start(tmp_path, "adml", "prepare", env=down)
    _, err = process.communicate(timeout=120)
    assert process.returncode == 1 and "up and reachable" in err and "Traceback" not in err


def test_a_moved_folder_points_to_doctor_which_repairs_it(tmp_path, monkeypatch):
    (old := tmp_path / "old place").mkdir()
    monkeypatch.chdir(old)
    study = write_study(old, pipeline=LIGHT)
    answer("promote", *study)
    before = invoke("predict", "clinic", "clinic.csv").stdout
    monkeypatch.chdir(shutil.move(old, tmp_path / "new place"))
    assert "adml doctor" in invoke("predict", "clinic", "clinic.csv").stderr
    assert "in order" in invoke("doctor").stdout
    assert invoke("predict", "clinic", "clinic.csv").stdout == before
    assert answer("baselines", *study)["models"]["early_fusion"]["reused"]
    answer("baselines", *study, "--seed", 1)
    assert not old.exists()


def test_a_store_that_mlflows_own_ui_created_works(tmp_path, monkeypatch):
    quiet = environment(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    with server(tmp_path, "mlflow", "ui", "--workers", 1, health="health", env=quiet):
        assert (tmp_path / "mlflow.db").exists()
    monkeypatch.chdir(tmp_path)
    assert answer("promote", *write_study(tmp_path, pipeline=LIGHT))["champion"]["version"] == 1
    assert invoke("predict", "clinic", "clinic.csv").exit_code == 0


@pytest.mark.parametrize("landmarks", ["synthetic", "real"])
def test_no_id_is_stored_and_rows_are_only_in_models_that_say_so(folder, landmarks):
    settings = {"bagging": {"splits": 2}, "encoder": {"samples": 256}, "landmarks": landmarks}
    quick = {"splits": {"folds": 2}, "settings": settings}
    study, table = write_study(folder, pipeline=quick), pd.read_csv("clinic.csv")  # the default models
    table.loc[marked := table.dropna().index[:1], "r5"] = 0.7654321
    table.to_csv("clinic.csv", index=False)
    found, row = answer("run", *study), table.loc[marked]
    columns = load("clinic").preprocessor
    raw = columns.encode(row)
    marks = [raw[0].astype(kind).tobytes() for kind in ("f4", "f8")]
    marks += [columns.transform(raw).tobytes(), b"0.7654321"]
    tagged = {
        run
        for (run,) in query(
            folder, "SELECT run_uuid FROM tags WHERE key = 'adml.holds_rows' AND value = 'True'"
        )
    }
    holding = set()
    for path in [Path("mlflow.db"), *Path("mlruns").rglob("*"), *Path("reports").rglob("*")]:
        content = path.read_bytes() if path.is_file() else b""
        assert b"SECRET" not in content, path
        if any(mark in content for mark in marks):
            holding.add(path.parts[2] if len(path.parts) > 2 else path.name)
    expected = ("mffgcn", "stacked_fusion") if landmarks == "real" else ()
    assert holding == {found["models"][label]["run_id"] for label in expected} <= tagged
    assert bool(tagged) == bool(expected)


def test_a_run_on_csf_opens_no_connection(tmp_path):
    script = """
import sys
seen = []
outward = ("socket.connect", "socket.getaddrinfo", "socket.sendto")
sys.addaudithook(lambda event, args: event in outward and seen.append(args))
from adml.cli import main
command = "run --jobs 1 --folds 2 --models graph_fusion --set bagging.splits=1 --set encoder.samples=512"
main(command.split(), standalone_mode=False)
assert not seen, seen
"""
    bare = {key: value for key, value in environment().items() if key != "MLFLOW_DISABLE_TELEMETRY"}
    assert "Champion:" in finish(tmp_path, sys.executable, "-c", script, env=bare)
