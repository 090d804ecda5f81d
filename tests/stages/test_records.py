"""What runs, versions and cards say."""

import time

import pandas as pd
import pytest

from adml.engine import jobs
from adml.tracking.registry import Registry
from adml.tracking.store import Store
from tests.support import QUICK_FUSION, QUICK_PIPELINE, answer, invoke, write_study

pytestmark = pytest.mark.integration  # each of these runs a whole pipeline


def all_runs():
    client = Store().connect()
    return client.search_runs([client.get_experiment_by_name("clinic").experiment_id])


def test_runs_are_few_and_described_and_folds_are_no_steps(folder):
    study = write_study(folder)
    answer("run", *study, "--repeats", 3)
    by_name = {run.info.run_name: run.data for run in all_runs()}
    assert len(all_runs()) == len(by_name) == 7
    assert all(len(data.tags["mlflow.note.content"]) > 50 for data in by_name.values())
    client, logistic = Store().connect(), next(r for r in all_runs() if r.info.run_name == "logistic")
    assert {len(client.get_metric_history(logistic.info.run_id, name)) for name in logistic.data.metrics} == {
        1
    }
    generator, encoder = by_name["synthesize · graph_fusion"], by_name["pretrain · graph_fusion"]
    assert not generator.metrics.keys() & encoder.metrics.keys()
    assert "`embedding_<distance>_floor/<class>`: the same distance" in encoder.tags["mlflow.note.content"]

    answer("tune", *study, "--models", "logistic", "--trials", 2)
    assert all(run.data.tags["mlflow.note.content"] for run in all_runs())


def test_a_run_lasts_as_long_as_its_jobs(folder, monkeypatch):
    moments, run = [], jobs.run

    def timed(*arguments):
        moments.append(1000 * time.time())
        return run(*arguments)

    monkeypatch.setattr(jobs, "run", timed)
    run_id = answer("baselines", *write_study(folder))["models"]["logistic"]["run_id"]
    info = Store().connect().get_run(run_id).info
    assert info.start_time <= moments[0] < moments[-1] <= info.end_time


@pytest.mark.parametrize(("lr", "discarded"), [(3.0, True), (None, False)])
def test_report_and_card_say_whether_the_diffusion_network_was_discarded(folder, lr, discarded):
    generator = {"lr": lr, "epochs": 2} if lr else {"denoiser": "gaussian"}
    models = {"graph_fusion": QUICK_FUSION | {"generator": generator}}
    run = answer("run", *write_study(folder, pipeline=QUICK_PIPELINE | {"models": models}))
    page = (folder / run["report"]).read_text("utf-8")
    for text in (page, invoke("doctor", "clinic").stdout, invoke("doctor", "clinic-generator").stdout):
        assert ("In every fit, the diffusion network did no better" in text) == discarded
    assert ("diffusion network" in page) == discarded and "Conclusion. A random forest" in page


def test_the_methods_text_has_every_step_that_ran(folder):
    study = write_study(
        folder, pipeline=QUICK_PIPELINE | {"models": {"graph_fusion": QUICK_FUSION, "mffgcn": {}}}
    )
    table = pd.read_csv("clinic.csv")
    table.assign(centre=["a", "b", "c"] * 40).to_csv("clinic.csv", index=False)
    run = answer("run", *study, "--site", "centre", "--set", "preprocessing.combat=true")
    methods = (folder / run["report"]).read_text("utf-8").partition("<h2>Methods</h2>")[2]
    steps = (
        "ComBat,copula,elastic-net,support vector,boosting grew,forest of 60,Transformer,frozen embeddings"
    )
    for words in [*steps.split(","), "Diffusion maps", "graph network"]:
        assert words in methods


def test_the_champion_s_mark_follows_it_and_tags_are_few_and_rounded(folder):
    models = {"weak": {"method": "early_fusion", "keep": ["mmse"]}, "strong": {"method": "early_fusion"}}
    study = write_study(folder, pipeline=QUICK_PIPELINE | {"models": models})
    registry = Registry(Store())

    def marked():
        return [run.info.run_name for run in all_runs() if "champion" in run.data.tags]

    answer("run", *study, "--models", "weak")
    registry.client.update_registered_model("clinic-classifier", "Ask me before you use it.")
    answer("run", *study)
    assert marked() == ["strong"]
    answer("promote", *study, "--rollback")
    assert marked() == ["weak"]
    page = registry.client.get_registered_model("clinic-classifier").description
    assert page.startswith("**Champion:** [version 1, weak") and page.endswith(
        ")\n\nAsk me before you use it."
    )
    tags = registry.resolve("clinic-classifier/2").tags
    assert (
        tags.keys() == {"model", "auc", "corrected_auc", "holds_rows", "adml.data"} and len(tags["auc"]) == 5
    )
    report = (folder / answer("evaluate", *study)["report"]).read_text("utf-8")
    assert "The champion is weak, registered as version 1." in report


def test_the_ui_makes_no_store_and_says_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "There is no store at" in invoke("ui", "--no-browser").stderr and not list(tmp_path.iterdir())
    Store().connect()
    assert "no runs yet" in invoke("ui", "--no-browser").stderr
    answer("prepare", *write_study(tmp_path))
    assert "no cohort 'klinic'. Did you mean 'clinic'?" in invoke("ui", "klinic", "--no-browser").stderr
