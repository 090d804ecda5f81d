"""Every method by name, and fitted models as bytes. Adding a method is one file and one row here."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal, NamedTuple

from adml.errors import UserError, did_you_mean
from adml.models.base import Classifier
from adml.models.state import State

Family = Literal["fusion", "network", "simple"]


class Entry(NamedTuple):
    module: str  # imported on first use: PyG alone takes seconds
    name: str
    family: Family  # fusion models may be promoted; simple ones are the bar to clear


CATALOG = {
    "graph_fusion": Entry("graph_fusion", "GraphFusionClassifier", "fusion"),
    "mffgcn": Entry("mffgcn", "MFFGCNClassifier", "fusion"),
    "stacked_fusion": Entry("stacking", "StackedFusionClassifier", "fusion"),
    "early_fusion": Entry("dense", "EarlyFusionClassifier", "fusion"),
    "late_fusion": Entry("dense", "LateFusionClassifier", "fusion"),
    "magnet": Entry("graph_classifiers", "MagnetClassifier", "fusion"),
    "dm_gcn": Entry("mffgcn", "DMGCNClassifier", "network"),
    "gcn": Entry("population", "GCNClassifier", "network"),
    "gat": Entry("population", "GATClassifier", "network"),
    "dirgnn": Entry("population", "DirGNNClassifier", "network"),
    "graph_unet": Entry("graph_classifiers", "GraphUNetClassifier", "network"),
    "sagpool": Entry("graph_classifiers", "SAGPoolClassifier", "network"),
    "resnet": Entry("dense", "ResNetClassifier", "network"),
    "svm": Entry("tabular", "SVMClassifier", "simple"),
    "weighted_svm": Entry("tabular", "WeightedSVMClassifier", "simple"),
    "logistic": Entry("tabular", "LogisticClassifier", "simple"),
    "boosting": Entry("tabular", "BoostingClassifier", "simple"),
    "extra_trees": Entry("tabular", "ExtraTreesClassifier", "simple"),
    "majority": Entry("tabular", "MajorityClassifier", "simple"),
}


def create(method: str, settings: Mapping[str, Any] | None = None) -> Classifier:
    if method not in CATALOG:
        hint = did_you_mean(method, CATALOG) or f" Choose from: {', '.join(CATALOG)}."
        raise UserError(f"There is no method '{method}'.{hint}")
    entry = CATALOG[method]
    return getattr(import_module(f"adml.models.{entry.module}"), entry.name)().updated(settings or {})


def method_of(model: Classifier) -> str:
    return next(method for method, entry in CATALOG.items() if entry.name == type(model).__name__)


def export(model: Classifier) -> State:
    """A fitted model as plain data, for `state.dumps`."""
    return {"method": method_of(model), "settings": model.to_dict(), "state": model.state_}


def rebuild(exported: State) -> Classifier:
    return create(exported["method"], exported["settings"]).restore(exported["state"])
