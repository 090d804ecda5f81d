"""How the accuracy benchmark times models, keeps its peers' results and sums up."""

from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd
import pytest

from adml.data.layout import Layout
from adml.methods.catalog import create
from benchmarks.accuracy import markdown, models
from benchmarks.accuracy.peers import catalog
from benchmarks.accuracy.peers.cache import job_of, key_of, peer_result
from benchmarks.accuracy.peers.job import warm_up_table
from benchmarks.accuracy.tables import Dataset


@pytest.fixture
def table():
    X, y = warm_up_table()
    return Dataset("made_up", X, y, np.arange(len(y)), Layout.flat(X))


def test_sharing_steps_changes_neither_a_models_answer_nor_its_cost(table, monkeypatch):
    monkeypatch.setattr(models, "process_time", count().__next__)  # whatever is timed takes one second
    settings = {"device": "cpu", "bagging": {"splits": 2}}
    part = {"logistic": create("logistic", settings)}
    stack = {"stack": create("stacked_fusion", settings | {"methods": ["logistic", "majority"]})}
    shared = models.fit_predict(stack | part, table.X, table.y, table.X)
    p, seconds = models.fit_predict(part, table.X, table.y, table.X)["logistic"]
    np.testing.assert_array_equal(shared["logistic"][0], p)
    assert shared["logistic"][1] == seconds < shared["stack"][1]


def test_a_peers_key_changes_with_its_data_folds_settings_and_version(table):
    peer, fold = catalog.Peer("autogluon", "run_autogluon.py", catalog.AUTOGLUON, "1"), table.folds()
    cases = [
        (peer, table, fold),
        (peer, replace(table, X=table.X.assign(a=0.0)), fold),
        (peer, replace(table, y=1 - table.y), fold),
        (peer, table, table.folds(seed=1)),
        (replace(peer, settings={}), table, fold),
        (replace(peer, version="2"), table, fold),
    ]
    assert len({key_of(case[0], job_of(*case)) for case in cases}) == len(cases)


def test_a_kept_result_is_not_computed_again(table, tmp_path):
    peer, fold = catalog.scikit_learn("histogram_boosting"), table.folds()
    first = peer_result(peer, table, fold, tmp_path)
    again = peer_result(replace(peer, python="absent"), table, fold, tmp_path)
    np.testing.assert_allclose(first.p.sum(1), 1)
    assert again.seconds == first.seconds > 0


def test_the_difference_from_autogluon_is_paired_by_table():
    areas = {"ms_csf": (0.9, 0.89), "ms_dti": (0.6, 0.57), "csf": (0.8, 0.78)}
    scores = pd.DataFrame(
        {"table": table, "model": model, "repeat": repeat, "auc": auc, "log_loss": 0.5, "seconds": 2}
        for table, pair in areas.items()
        for model, auc in zip(("logistic", "autogluon"), pair)
        for repeat in range(2)
    )
    row = "| logistic | 0.7500 | 0.7667 | +0.0200 ± 0.0100 | +0.0200 ± 0.0058 | 0.500 | 6.0 |"
    assert row in markdown.by_model(scores).splitlines()
