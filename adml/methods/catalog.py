"""Every method by name, and fitted models as bytes. Adding a method is one file and one row here."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal, NamedTuple

from adml.errors import UserError, did_you_mean
from adml.models.base import Classifier
from adml.models.state import State

Family = Literal["fusion", "network", "simple"]


class CatalogRow(NamedTuple):
    module: str  # imported on first use: PyG alone takes seconds
    name: str
    family: Family  # fusion models may be promoted; simple ones are the bar to clear


CATALOG = {
    "graph_fusion": CatalogRow("graph_fusion.classifier", "GraphFusionClassifier", "fusion"),
    "mffgcn": CatalogRow("subject_graph.mffgcn", "MFFGCNClassifier", "fusion"),
    "stacked_fusion": CatalogRow("stacking", "StackedFusionClassifier", "fusion"),
    "early_fusion": CatalogRow("baselines.dense", "EarlyFusionClassifier", "fusion"),
    "late_fusion": CatalogRow("baselines.dense", "LateFusionClassifier", "fusion"),
    "magnet": CatalogRow("baselines.feature_graph_networks", "MagnetClassifier", "fusion"),
    "dm_gcn": CatalogRow("subject_graph.mffgcn", "DMGCNClassifier", "network"),
    "gcn": CatalogRow("subject_graph.baselines", "GCNClassifier", "network"),
    "gat": CatalogRow("subject_graph.baselines", "GATClassifier", "network"),
    "dirgnn": CatalogRow("subject_graph.baselines", "DirGNNClassifier", "network"),
    "graph_unet": CatalogRow("baselines.feature_graph_networks", "GraphUNetClassifier", "network"),
    "sagpool": CatalogRow("baselines.feature_graph_networks", "SAGPoolClassifier", "network"),
    "resnet": CatalogRow("baselines.dense", "ResNetClassifier", "network"),
    "svm": CatalogRow("baselines.svm", "SVMClassifier", "simple"),
    "weighted_svm": CatalogRow("baselines.svm", "WeightedSVMClassifier", "simple"),
    "logistic": CatalogRow("baselines.linear", "LogisticClassifier", "simple"),
    "boosting": CatalogRow("baselines.forests", "BoostingClassifier", "simple"),
    "extra_trees": CatalogRow("baselines.forests", "ExtraTreesClassifier", "simple"),
    "majority": CatalogRow("baselines.linear", "MajorityClassifier", "simple"),
}


def create(method: str, settings: Mapping[str, Any] | None = None) -> Classifier:
    if method not in CATALOG:
        hint = did_you_mean(method, CATALOG) or f" Choose from: {', '.join(CATALOG)}."
        raise UserError(f"There is no method '{method}'.{hint}")
    entry = CATALOG[method]
    return getattr(import_module(f"adml.methods.{entry.module}"), entry.name)().updated(settings or {})


def method_of(model: Classifier) -> str:
    return next(method for method, entry in CATALOG.items() if entry.name == type(model).__name__)


def export(model: Classifier) -> State:
    """A fitted model as plain data, for `state.dumps`."""
    return {"method": method_of(model), "settings": model.to_dict(), "state": model.state_}


def rebuild(exported: State) -> Classifier:
    return create(exported["method"], exported["settings"]).restore(exported["state"])
