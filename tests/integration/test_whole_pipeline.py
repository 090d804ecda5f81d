"""Every stage and a study, small. `make oldest` runs this at the lowest versions of the dependencies."""

import io
import json

import pandas as pd
import pytest
import requests

from tests.support import QUICK_FUSION, finish, server, write_study

PIPELINE = {
    "splits": {"folds": 2},
    "settings": {"bagging": {"splits": 1}},
    "models": {"graph_fusion": QUICK_FUSION, "mffgcn": {}, "stacked_fusion": {}, "gcn": {}, "logistic": {}},
}


@pytest.mark.integration
def test_a_cohort_is_trained_tuned_promoted_and_served(tmp_path):
    study = write_study(tmp_path, pipeline=PIPELINE, n=600, signal=1)  # past the dense eigensolver's size
    found = json.loads(finish(tmp_path, "adml", "run", *study, "--json"))
    assert min(model["auc"] for model in found["models"].values()) > 0.8
    assert (tmp_path / found["report"]).is_file() and found["champion"]
    finish(tmp_path, "adml", "tune", *study, "--models", "logistic", "--trials", 2)
    assert len(finish(tmp_path, "adml", "sample", "clinic", "-n", 5).splitlines()) == 6
    printed = pd.read_csv(io.StringIO(finish(tmp_path, "adml", "predict", "clinic", "clinic.csv")))
    with server(tmp_path, "adml", "serve", "clinic") as address:
        body = (tmp_path / "clinic.csv").read_bytes()
        reply = requests.post(f"{address}/invocations", body, headers={"Content-Type": "text/csv"}).json()
    assert [row["p_AD"] for row in reply["predictions"]] == pytest.approx(printed["p_AD"].tolist(), abs=1e-6)
