"""Methods that are not adml's: from a user's package, and from scikit-learn."""

import importlib
import re
import sys

import pytest

import adml
from adml import UserError
from adml.methods import catalog
from adml.tracking.registry import Registry
from adml.tracking.store import Store
from tests.support import ROOT, answer, finish, invoke, quick, subjects, write_study

EXAMPLE = re.search(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)[1]
SMALL = {"splits": {"folds": 2}, "settings": {"bagging": {"splits": 2}}}
FOREST = {"method": "sklearn.ensemble.RandomForestClassifier", "n_estimators": 10}


@pytest.fixture
def package(folder, monkeypatch):
    """The manual's example, as pip would have installed it."""
    (about := folder / "site" / "lab_methods-1.2.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: lab-methods\nVersion: 1.2\n")
    (about / "top_level.txt").write_text("lab_methods\n")
    (about / "entry_points.txt").write_text("[adml.methods]\ncentroids = lab_methods:CentroidClassifier\n")
    (source := folder / "site" / "lab_methods.py").write_text(EXAMPLE)
    monkeypatch.syspath_prepend(source.parent)
    importlib.invalidate_caches()
    catalog.installed.cache_clear()
    yield source
    catalog.installed.cache_clear()
    sys.modules.pop("lab_methods", None)


def test_a_packages_method_is_tuned_promoted_and_served(folder, package):
    study = write_study(folder, pipeline=SMALL | {"models": ["centroids"]})
    assert answer("run", *study)["champion"]["model"] == "centroids"
    assert answer("tune", *study, "--trials", 2)["models"]["centroids_tuned"]["auc"] > 0.85
    assert len(invoke("predict", "clinic", "clinic.csv").stdout.splitlines()) == 121
    assert "lab-methods==1.2" in next(folder.glob("mlruns/**/requirements.txt")).read_text()
    assert invoke("export", "clinic", "out").exit_code == 0
    assert "lab-methods==1.2" in (folder / "out/requirements.txt").read_text()


def test_a_change_to_its_code_is_never_served_old_work(folder, package):
    study = write_study(folder, pipeline=SMALL | {"models": ["lab_methods.CentroidClassifier"]})
    reused = []
    for addition in ("", "", "# changed"):
        package.write_text(EXAMPLE + addition)
        reused += [own["reused"] for own in answer("baselines", *study)["models"].values()]
    assert reused == [False, True, False]


def test_it_can_teach_and_be_stacked(package):
    new, y = subjects(seed=1)
    taught = quick("graph_fusion", encoder={"teachers": ["centroids"]}).fit(*subjects())
    stacked = quick("stacked_fusion").set_params(methods=["centroids", "svm"], settings={}).fit(*subjects())
    assert min(taught.score(new, y), stacked.score(new, y)) > 0.8
    assert [step.name for step in taught.steps()[0].needs] == ["generator", "centroids"]


def test_scikit_learns_classifiers_are_scored_on_the_same_folds_and_not_registered(folder):
    steps = [["pca", {"method": "sklearn.decomposition.PCA", "n_components": 3}]]
    steps += [["svc", {"method": "sklearn.svm.LinearSVC"}]]
    models = {"forest": FOREST, "chain": {"method": "sklearn.pipeline.Pipeline", "steps": steps}}
    write_study(folder)
    options = {
        "label": "dx",
        "id": "id",
        "pipeline": SMALL | {"models": models | {"majority": {}}},
        "jobs": 1,
    }
    run = adml.run("clinic.csv", **options)
    assert run.scores["auc"][["forest", "chain"]].min() > 0.85 and "forest" in run.report.read_text("utf-8")
    assert (run.predictions.groupby("id")["fold"].nunique() == 1).all()
    assert [v.tags["model"] for v in Registry(Store()).client.search_model_versions()] == ["majority"]
    assert adml.promote("clinic.csv", among="all", **options).champion is None
    again = adml.stage("baselines", "clinic.csv", set={"forest.n_estimators": 3}, **options).summary()[
        "models"
    ]
    assert (again["chain"]["reused"], again["forest"]["reused"]) == (True, False)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("sklearn.ensemble.RandomForest", {}, "cannot be imported"),
        ("sklearn.linear_model.Ridge", {}, "is not a classifier"),
        ("pathlib.Path", {}, "neither a method"),
        (FOREST["method"], {"trees": 3}, "'trees'"),
        (FOREST["method"], {"n_estimators": -1}, "'n_estimators'"),
        ("sklearn.neighbors.KNeighborsClassifier", {"n_neighbors": 500}, "KNeighborsClassifier failed"),
        ("graph_fusion", {"encoder": {"teachers": ["graph_fusion"]}}, "cannot be among"),
    ],
)
def test_what_is_no_method_is_refused(method, settings, message):
    with pytest.raises(UserError, match=message):
        catalog.create(method, settings).fit(*subjects())


@pytest.mark.integration
def test_a_class_from_a_notebook_runs_on_workers(folder):
    write_study(folder)
    cells = """
import adml
run = adml.run("clinic.csv", label="dx", id="id", folds=2, jobs=2, models="__main__.CentroidClassifier")
print(run.scores["auc"].item(), run.champion)
"""
    out = finish(folder, sys.executable, "-c", EXAMPLE + cells)
    assert float(out.split()[0]) > 0.85 and out.split()[1] == "None"


def test_what_stale_code_fits_is_never_taken_for_the_saved_files(folder, package):
    study = write_study(folder, pipeline=SMALL | {"models": ["centroids"]})
    before = answer("baselines", *study)["models"]["centroids"]["log_loss"]
    package.write_text(EXAMPLE.replace("X[y == k].mean(0)", "X[y == k][:5].mean(0)"))
    stale = answer("baselines", *study)["models"]["centroids"]["log_loss"]
    importlib.reload(sys.modules["lab_methods"])
    assert before == stale != answer("baselines", *study)["models"]["centroids"]["log_loss"]


def test_an_estimator_among_the_parameters_is_built_and_its_code_counts():
    inner = {"method": "sklearn.svm.SVC", "C": 3, "class_weight": {0: 1, 1: 2}}
    model = catalog.create("sklearn.ensemble.BaggingClassifier", {"estimator": inner, "n_estimators": 2})
    fitted = model.fit(*subjects()).state_["members"][0][0]["fitted"]
    assert [type(fitted), type(fitted.estimator)] == model.code() and fitted.estimator.class_weight == {
        0: 1,
        1: 2,
    }


def test_margins_between_pairs_of_classes_are_not_taken_for_logits():
    X, y = subjects(n_classes=3)
    usual, paired = (
        catalog.create("sklearn.svm.SVC", {"decision_function_shape": s}) for s in ("ovr", "ovo")
    )
    assert (usual.fit(X, y).predict_proba(X) == paired.fit(X, y).predict_proba(X)).all()


def test_a_whole_number_of_scikit_learns_is_searched_as_one(folder):
    write_study(folder)
    plan = {"models": {"knn": {"method": "sklearn.neighbors.KNeighborsClassifier"}}}
    plan |= {"spaces": {"knn": {"n_neighbors": {"low": 3, "high": 15}}}}
    trials = adml.tune("clinic.csv", label="dx", id="id", pipeline=SMALL | plan, trials=3, jobs=1).trials
    assert "failed" not in set(trials["state"]) and trials["n_neighbors"].nunique() > 1
