"""The classifier as a product, after those that its method declares."""

from dataclasses import dataclass

from adml.methods import catalog
from adml.models.base import Classifier
from adml.models.products import Exported, Fit, FoldResult, Product, logged_by
from adml.models.state import is_plain

CLASSIFIER = "classifier"


@dataclass(frozen=True)
class ClassifierProduct(Product):
    def evaluate(self, fit: Fit) -> FoldResult:
        model, parts = fit.classifier(), fit.model.parts()
        result = logged_by(self.steps if len(parts) == 1 else (), fit)  # a blend's parts log their own
        p = model.probabilities(fit.data.preprocessor.encode(fit.test.X))
        result |= {"p": p, "decisions": model.decisions(p), "threshold": model.threshold_}
        result["metrics"] |= fit.data.target.metrics(fit.test.y, p, result["decisions"])
        for part, weight in zip(parts, model.state_["calibration"]["weights"]) if len(parts) > 1 else ():
            result["metrics"][f"weight/{catalog.method_of(part)}"] = weight
        return result

    def export(self, fit: Fit) -> Exported:
        model = fit.classifier()
        facts = {"columns": model.preprocessor_.inputs, "holds_rows": model.holds_rows}
        facts |= {"threshold": model.threshold_, "specificity": model.specificity}
        facts["metrics"] = logged_by(self.steps, fit)["metrics"]
        return {"facts": facts, "model": catalog.export(model) if is_plain(model.state_) else None}


def products_of(model: Classifier) -> dict[str, Product]:
    """By kind, upstream first."""
    classifier = ClassifierProduct(
        tuple(model.outputs()), CLASSIFIER, model.stage, about=model.in_plain_words()
    )
    return {product.kind: product for product in (*model.products(), classifier)}
