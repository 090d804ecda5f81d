"""Tree ensembles. scikit-learn fits them, and their states are arrays."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from sklearn import ensemble

from adml.methods.baselines import flat_trees
from adml.methods.baselines.linear import _Tabular
from adml.models.settings import Count, Positive, Settings, default
from adml.models.state import State
from adml.models.steps import Split, Step

Fraction = Annotated[float, Field(gt=0, le=1)]


@dataclass(kw_only=True, repr=False, eq=False)
class Boosting(Settings):
    rounds: Count = 400
    lr: Positive = 0.06
    depth: Count = 3
    leaf_size: Count = 10
    feature_share: Fraction = 0.3
    patience: Count = 30


def fit_boosting(split: Split, settings: Boosting) -> State:
    model = ensemble.HistGradientBoostingClassifier(
        max_iter=settings.rounds,
        learning_rate=settings.lr,
        max_depth=settings.depth,
        min_samples_leaf=max(1, min(settings.leaf_size, len(split.train.y) // 6)),
        max_features=settings.feature_share,
        max_bins=32,
        early_stopping=True,
        n_iter_no_change=settings.patience,
        random_state=split.seed,
    ).fit(split.train.X, split.train.y, X_val=split.validation.X, y_val=split.validation.y)
    curves = {"loss": (-model.train_score_).tolist(), "validation_loss": (-model.validation_score_).tolist()}
    return flat_trees.from_boosting(model) | {"votes": False, "curves": curves}


@dataclass(kw_only=True, repr=False, eq=False)
class ExtraTrees(Settings):
    trees: Count = 60
    depth: Count = 12
    leaf_size: Count = 3
    feature_share: Fraction = 0.6
    rows: Count = 3000  # of a larger cohort, each tree draws this many


def fit_extra_trees(split: Split, settings: ExtraTrees) -> State:
    large = len(split.train.y) > settings.rows
    model = ensemble.ExtraTreesClassifier(
        settings.trees,
        max_depth=settings.depth,
        min_samples_leaf=settings.leaf_size,
        max_features=settings.feature_share,
        bootstrap=large,
        max_samples=settings.rows if large else None,
        random_state=split.seed,
    )
    return flat_trees.from_forest(model.fit(split.train.X, split.train.y)) | {"votes": True}


@dataclass(kw_only=True, repr=False, eq=False)
class BoostingClassifier(_Tabular):
    """Histogram gradient boosting."""

    learner: Boosting = default(Boosting())

    def steps(self) -> tuple[Step, ...]:
        return (Step("boosting", fit_boosting, self.learner),)


@dataclass(kw_only=True, repr=False, eq=False)
class ExtraTreesClassifier(_Tabular):
    """Extremely randomised trees."""

    learner: ExtraTrees = default(ExtraTrees())

    def steps(self) -> tuple[Step, ...]:
        return (Step("extra_trees", fit_extra_trees, self.learner),)
