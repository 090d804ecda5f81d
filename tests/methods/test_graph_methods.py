import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from adml.errors import UserError
from adml.methods.catalog import create
from adml.methods.subject_graph import baselines as population
from adml.methods.subject_graph.diffusion_map import fit_maps
from adml.methods.subject_graph.graph import SubjectGraph, fit_graph
from adml.methods.subject_graph.mffgcn import Network, Views, build_network
from adml.methods.subject_graph.neighbours import Points
from adml.models.settings import merged
from adml.models.state import dumps, loads

QUICK = {"bagging": {"splits": 1}, "network": {"epochs": 3}, "calibrate": False}
PAPER = {
    "landmarks": "real",
    "maps": {"relevance": 0},
    "network": {"graph": "threshold", "root": False, "penalty": 0, "branch_loss": 0},
}
ABLATIONS = {
    "gcn": ({"maps": {"neighbours": []}}, ["features"], 0),
    "dm": ({"maps": {"neighbours": [9]}, "network": {"features": False, "metric": False}}, ["map1"], 0),
    "dm_ml": ({"maps": {"neighbours": [9]}, "network": {"features": False}}, ["map1"], 1),
    "dm_ff": ({"network": {"metric": False}}, ["map1", "map2", "features"], 0),
    "all": ({}, ["map1", "map2", "features"], 2),
}


def cohort(n=90, d=8, classes=2):
    y = np.arange(n) % classes
    X = np.random.default_rng(0).standard_normal((n, d))
    X[:, :3] += 2 * y[:, None]
    return X, y


@pytest.mark.parametrize("row", ABLATIONS)
def test_each_ablation_has_its_parts_and_learns(row):
    changes, branches, n_metrics = ABLATIONS[row]
    X, y = cohort(150)
    model = create("mffgcn", merged(PAPER, changes) | {"bagging": {"splits": 1}}).fit(X[:90], y[:90])
    state = model.state_["members"][0][-1]
    attention = {name: value for name, value in state["metrics"].items() if name.endswith("_attention")}
    assert list(attention) == [f"{name}_attention" for name in branches]
    assert sum(attention.values()) == pytest.approx(1)
    metrics = [weight for name, weight in state["weights"].items() if name.endswith("metric")]
    assert len(metrics) == n_metrics
    assert all(np.abs(metric - np.eye(len(metric))).max() > 0.01 for metric in metrics)
    assert roc_auc_score(y[90:], model.predict_proba(X[90:])[:, 1]) > 0.9


AWKWARD = {
    "ten subjects, one feature": cohort(10, 1),
    "wide, three classes": cohort(15, 300, 3),
    "ties and duplicates": (np.sign(cohort(60, 4)[0]), cohort(60)[1]),
}
METHODS = [
    *((name, {}) for name in ("mffgcn", "dm_gcn", "gcn", "gat", "dirgnn", "magnet", "graph_unet", "sagpool")),
    ("mffgcn", PAPER),
    ("gcn", {"network": {"graph": "threshold", "degree": 1}}),
]


@pytest.mark.parametrize("data", AWKWARD)
@pytest.mark.parametrize(("method", "settings"), METHODS)
def test_awkward_tables_score_alike_alone_and_together(method, settings, data):
    X, y = AWKWARD[data]
    model = create(method, merged(QUICK, settings)).fit(X, y)
    rows = np.vstack([X[:3], -X[:2], X[:1], X[:1] + 50])
    together = model.predict_proba(rows)
    model.restore(loads(dumps(model.state_)))
    np.testing.assert_allclose([model.predict_proba(row[None])[0] for row in rows], together, atol=1e-5)


@pytest.mark.parametrize("kind", ["gcn", "gat", "dirgnn"])
def test_a_new_subject_with_a_training_subjects_links_gets_its_logits(kind, monkeypatch):
    X = cohort(30)[0].astype(np.float32)
    subjects = SubjectGraph(Points(X), "nearest", fit_graph(Points(X), "nearest", 3))
    for name, links in (("join", subjects.links), ("join_reversed", subjects.links[::-1])):
        monkeypatch.setattr(subjects, name, lambda x, links=links: links[:, links[0] < len(x)])
    torch.manual_seed(0)
    network = population._network(kind, population.GraphTraining(), 8, 2).eval()
    logits, heard = network(population._graph(subjects, None, kind))
    torch.testing.assert_close(network(population._graph(subjects, X[:4], kind), heard)[0], logits[:4])


@pytest.mark.parametrize("graph", ["nearest", "threshold"])
def test_one_pass_scores_subjects_as_if_they_listened_afterwards(graph):
    nodes, new = np.split(np.random.default_rng(0).normal(size=(70, 5)).astype(np.float32), [50])
    settings = Network(graph=graph)
    views = Views(nodes, fit_maps(nodes, (5, 20), 4, 1, 0) | {"factor": np.float32(1)}, settings)
    network = build_network(settings, views.shapes(), 3).eval()
    afterwards = network(views.new(new), network.sent(views.own()))
    torch.testing.assert_close(network(views.own_and_new(new)), afterwards)


def test_relevance_draws_the_graph_among_the_informative_features():
    X, y = cohort(120, 200)
    members = [
        create("mffgcn", QUICK | {"maps": {"relevance": r}}).fit(X, y).state_["members"] for r in (0, 1)
    ]
    plain, weighted = (member[0][-1]["metrics"]["features_graph_homophily"] for member in members)
    assert weighted > plain + 0.15


def test_a_change_of_network_reuses_the_maps():
    first, second = (create("mffgcn", {"network": {"width": width}}).steps() for width in (8, 16))
    assert [step.name for step in first] == ["landmarks", "diffusion_maps", "mffgcn"]
    assert [a.key("") == b.key("") for a, b in zip(first, second)] == [True, True, False]


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("mffgcn", {"maps": {"neighbours": []}, "network": {"features": False}}, "no branch"),
        ("dirgnn", {"network": {"graph": "threshold"}}, "no directions"),
    ],
)
def test_settings_that_describe_no_model_are_refused(method, settings, message):
    with pytest.raises(UserError, match=message):
        create(method, settings).fit(*cohort())


@pytest.mark.integration
def test_pyg_is_imported_only_to_build_a_pyg_network():
    script = """
import sys, numpy as np
from adml.methods.catalog import create
create("gcn").steps(), create("magnet").steps()
X = np.random.default_rng(0).random((20, 3))
create("mffgcn", {"network": {"epochs": 1}}).fit(X, np.arange(20) % 2).predict(X)
assert "torch_geometric" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
