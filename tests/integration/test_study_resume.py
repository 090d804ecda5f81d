import json
import signal
import sys

import optuna
import pytest
from mlflow import MlflowClient

from tests.support import finish, start, wait_until

pytestmark = pytest.mark.integration

TRIALS = 8
TUNE = [sys.executable, "-m", "adml", "tune", "csf", "--models=early_fusion", "--folds=2", "--device=cpu"]
TUNE += [
    f"--trials={TRIALS}",
    "--set=bagging.splits=3",
    "--set=network.epochs=8",
    "--json",
    "--storage=sqlite:///optuna.db",
]


def tuned(folder):
    folder.mkdir(exist_ok=True)
    return json.loads(finish(folder, *TUNE, "--jobs=1"))


def stored(folder):
    """Every trial, by study and number."""
    if not (folder / "optuna.db").exists():
        return {}
    storage = optuna.storages.RDBStorage(f"sqlite:///{folder}/optuna.db")
    return {
        (study.study_name, trial.number): trial
        for study in storage.get_all_studies()
        for trial in storage.get_all_trials(storage.get_study_id_from_name(study.study_name))
    }


def outcomes(trials):
    return {key: (trial.state, trial.params, trial.intermediate_values) for key, trial in trials.items()}


def test_a_killed_study_resumes_as_if_nothing_had_happened_whatever_the_jobs(tmp_path):
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    killed.mkdir()
    driver = start(killed, *TUNE, "--jobs=2", stdout=None, stderr=None)
    try:
        wait_until(lambda: len(stored(killed)) >= 6 or driver.poll() is not None)
    finally:
        driver.kill()
    assert driver.wait() == -signal.SIGKILL
    before = stored(killed)
    assert 6 <= len(before) < 3 * TRIALS

    resumed, expected = tuned(killed), tuned(whole)
    after = stored(killed)
    assert len(after) == 3 * TRIALS
    assert outcomes(after) == outcomes(stored(whole))
    assert {key: after[key] for key in before} == before  # down to when they ran
    assert len({(name, str(trial.params)) for (name, _), trial in after.items()}) == len(after)
    for metric in ("auc", "log_loss"):
        assert (
            resumed["models"]["early_fusion_tuned"][metric]
            == expected["models"]["early_fusion_tuned"][metric]
        )

    client = MlflowClient(f"sqlite:///{killed}/mlflow.db")
    experiment = [client.get_experiment_by_name("csf").experiment_id]
    assert not client.search_runs(experiment, "attributes.status = 'RUNNING'")
    for study in resumed["studies"]["early_fusion_tuned"]:
        children = client.search_runs(experiment, f"tags.`mlflow.parentRunId` = '{study['run_id']}'")
        assert sorted(int(run.data.tags["adml.trial"]) for run in children) == list(range(TRIALS))
