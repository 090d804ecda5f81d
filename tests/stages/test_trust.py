"""Each number has one value everywhere, and each cohort and design its own model and report."""

import html
import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adml.tracking.registry import Registry
from adml.tracking.store import Store
from tests.support import answer, invoke, subjects, write_study

pytestmark = pytest.mark.integration  # each of these runs a whole pipeline

MODELS = {"early_fusion": {}, "late_fusion": {"keep": ["r0", "r1"]}, "logistic": {}}
PIPELINE = {"splits": {"folds": 3}, "settings": {"bagging": {"splits": 2}}, "models": MODELS}


def test_the_terminal_the_report_the_card_and_mlflow_agree(folder):
    study = write_study(folder, pipeline=PIPELINE, n=101, signal=0.6)
    answer("baselines", *study, "--models", "late_fusion", "--set", "keep=[r4]")  # a third candidate
    found = answer("run", *study, "--predictions", "tested.csv")
    client, page = Store().connect(), html.unescape(Path(found["report"]).read_text())
    champion = Registry(Store()).aliased("clinic-classifier", "champion")
    (report,) = client.search_runs(["1"], "params.stage = 'evaluate'")
    label, own = champion.label, found["models"][champion.label]
    corrected = float(champion.tags["corrected_auc"])
    assert report.data.metrics["corrected_auc"] == pytest.approx(corrected, abs=5e-4)
    for text in (page, found["reason"], champion.card):
        assert f"{corrected:.3f} (95% interval" in text
    assert f"best of 3 candidates for promotion is {label}" in page and "among 3" in champion.card

    tested = pd.read_csv("tested.csv").query("model == @label")
    ill = tested["class"] == "AD"
    assert own["sensitivity"] == pytest.approx((tested["decision"][ill] == "AD").mean())
    assert own["screening_specificity"] == pytest.approx(1 - tested["above_threshold"][~ill].mean())
    table = pd.read_csv(Path(found["report"]).with_name("tables") / "discrimination.csv", index_col=0)
    assert table.loc[label, "Sensitivity"] == pytest.approx(own["sensitivity"])
    for name in (
        "auc",
        "accuracy",
        "sensitivity",
        "specificity",
        "log_loss",
        "brier",
        "screening_sensitivity",
    ):
        logged = client.get_run(own["run_id"]).data.metrics[name], report.data.metrics[f"{label}/{name}"]
        assert logged == pytest.approx([own[name]] * 2)
        assert f"- {name}: {own[name]:.3f}" in champion.card
    assert f"strongest single column is '{found['cohort']['strongest']['column']}'" in page


def test_the_default_decision_finds_a_rare_class(folder):
    X, y = subjects(900, signal=1)
    X.assign(dx=np.array(["CN", "AD"])[y])[(y == 0) | (X.index < 50)].to_csv("rare.csv", index=False)
    study = "rare.csv", "--label", "dx", "--models", "logistic", "--jobs", 1
    balanced = answer("baselines", *study)["models"]["logistic"]
    likeliest = answer("baselines", *study, "--set", "decide=likeliest")["models"]["logistic"]
    assert (
        balanced["auc"] == likeliest["auc"] and balanced["sensitivity"] > 0.7 > 0.5 > likeliest["sensitivity"]
    )
    scored = pd.read_csv(io.StringIO(invoke("predict", "models:/rare-classifier/1", "rare.csv").stdout))
    share = (y[:50] == 1).sum() / len(scored)
    threshold = float(Store().connect().get_run(balanced["run_id"]).data.params["threshold"])
    assert ((scored["decision"] == "AD") == (scored["p_AD"] > share)).all()
    assert (scored["above_threshold"] == (scored["p_AD"] >= threshold)).all()


def test_two_cohorts_of_one_file_name_keep_their_own_models_and_reports(folder):
    found = {}
    for place, seed in [("a", 0), ("b", 1), ("b", 2), ("copy", 0)]:
        Path(place).mkdir(exist_ok=True)
        write_study(place, seed=seed)
        options = "--label", "dx", "--id", "id", "--models", "logistic", "--folds", 2, "--jobs", 1
        found[place, seed] = answer("evaluate", f"{place}/clinic.csv", *options)
    assert [each["cohort"]["name"] for each in found.values()] == ["clinic", "clinic-2", "clinic-2", "clinic"]
    for each in (found["a", 0], found["b", 2]):
        assert each["cohort"]["digest"] in Path(each["report"]).read_text()
    assert Registry(Store()).names() == ["clinic-2-classifier", "clinic-classifier"]


def test_a_report_by_site_stands_beside_the_k_fold_one_and_says_what_its_test_rests_on(folder):
    X, y = subjects(150, signal=0.7)
    site = np.where((y == 1) & (X.index < 30), "cases only", np.resize(["a", "b", "c"], 150))
    X.assign(dx=np.array(["CN", "AD"])[y], site=site).to_csv("sites.csv", index=False)
    study = (
        "evaluate",
        "sites.csv",
        "--label",
        "dx",
        "--site",
        "site",
        "--models",
        "logistic,svm",
        "--jobs",
        1,
    )
    by_site = answer(*study, "--set", "splits.kind=site")["report"]
    assert answer(*study, "--folds", 2)["report"] != by_site
    page = Path(by_site).read_text()
    assert "averaged over the 3 of 4 sites that hold every class" in page and "difference per site" in page
    refused = invoke(*study, "--set", "splits.kind=site", "--set", "preprocessing.combat=true")
    assert refused.exit_code == 1 and "ComBat cannot harmonise" in refused.stderr


def test_a_setting_of_the_report_keeps_the_tuned_models_in_it(folder):
    table = *write_study(folder)[:5], "--folds", 2, "--jobs", 1
    answer("tune", *table, "--models", "logistic", "--trials", 1)
    assert list(answer("evaluate", *table, "--set", "report.prevalence=0.03")["models"]) == ["logistic_tuned"]


@pytest.fixture
def coarse(folder):
    """A trained model's rows, which are too coarse to be hashed, and a way to evaluate it on others."""

    def people(seed, prefix):
        X, y = subjects(120, seed=seed)
        ids = [f"{prefix}{i:03}" for i in range(120)]
        return X[["age", "mmse", "sex"]].assign(r0=X["r0"].round(1), dx=np.array(["CN", "AD"])[y], id=ids)

    def evaluate(table):
        table.to_csv("other.csv", index=False)
        named = ["--id", "id"] * ("id" in table)
        return invoke("evaluate", "other.csv", "--label", "dx", *named, "--model", "models:/own-classifier/1")

    people(0, "S").to_csv("own.csv", index=False)
    answer("baselines", "own.csv", "--label", "dx", "--id", "id", "--models", "logistic", "--jobs", 1)
    return people, evaluate


def test_an_outside_cohort_is_checked_against_the_training_files(coarse):
    people, evaluate = coarse
    own, strangers = people(0, "S"), people(1, "T")
    assert "trained on 100 of the 100 rows" in evaluate(own[:100].drop(columns="id")).stderr
    later = pd.concat([strangers, own[7:9].assign(age=own["age"] + 1, r0=0.05)])
    assert "data rows 121, 122 ('S007', 'S008')" in evaluate(later).stderr
    assert "No id is a training subject's" in evaluate(strangers).stdout
    assert "ids recur, but for other people" in evaluate(people(1, "S")).stdout
    shutil.move("own.csv", "gone.csv")
    assert "was not checked" in evaluate(strangers).stdout
    assert "was not checked" in next(Path("reports").glob("other/*/report.html")).read_text()
