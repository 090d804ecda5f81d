"""A calibrated blend of other methods, weighted on their inner out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from adml.errors import UserError
from adml.methods.catalog import create
from adml.models.base import Classifier

SHARED = [shared.name for shared in fields(Classifier)]


@dataclass(kw_only=True, repr=False, eq=False)
class StackedFusionClassifier(Classifier):
    """All methods get the same inner splits, so a stack trains only what no other model has trained.

    The parts share this model's columns, preprocessing, splits and seed.
    """

    methods: Sequence[str] = ("graph_fusion", "mffgcn", "logistic", "weighted_svm", "boosting", "extra_trees")
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)  # method -> changes to its defaults

    def parts(self) -> Sequence[Classifier]:
        if not self.methods or "stacked_fusion" in self.methods:
            raise UserError("The setting 'methods' must name at least one method, and not the stack itself.")
        if unused := set(self.settings) - set(self.methods):
            raise UserError(f"The stack has settings for '{min(unused)}', which is not among its methods.")
        for method, changes in self.settings.items():
            if shared := set(changes) & set(SHARED):
                raise UserError(
                    f"The stack's parts share '{min(shared)}': set it on the stack, not on {method}."
                )
        return [create(method, self.settings.get(method)) for method in self.methods]
