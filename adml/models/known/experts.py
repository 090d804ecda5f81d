"""Experts: simple methods that each see one modality, and learn from everyone who has it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from adml.models.preprocessing.preprocessor import Preprocessor
from adml.models.runtime import Scorer, chunked
from adml.models.settings import Settings
from adml.models.state import State
from adml.models.steps import Split, Step

if TYPE_CHECKING:
    from adml.models.base import Classifier

FEWEST_OF_A_CLASS = 2


def step_of(expert: "Classifier") -> Step:
    """An expert is a method of one step, which needs nothing but the model matrix."""
    (step,) = expert.steps()
    return Step(f"{step.name}_by_modality", partial(_fit_by_modality, step.fit), step.settings)


def _fit_by_modality(fit: Callable[..., Any], split: Split, settings: Settings) -> State:
    """Under "modalities", each one's state; or None, where too few subjects have it."""
    preprocessor, states = split.preprocessor, list[State | None]()
    both = split.train + split.extra.train, split.validation + split.extra.validation
    for modality in range(len(preprocessor.layout.modalities)):
        features = preprocessor.modality_of_feature == modality
        train, validation = (rows[preprocessor.modalities_in(rows.raw)[:, modality]] for rows in both)
        if np.bincount(train.y, minlength=split.n_classes).min() < FEWEST_OF_A_CLASS or not len(validation.y):
            states.append(None)
            continue
        train, validation = (replace(r, X=r.X.compress(features, axis=1)) for r in (train, validation))
        state = fit(replace(split, train=train, validation=validation), settings)
        states.append({name: value for name, value in state.items() if name not in ("curves", "metrics")})
    return {"modalities": states}


class Experts:
    """One member's experts, rebuilt from their steps' states."""

    def __init__(
        self, methods: Sequence["Classifier"], states: Sequence[State], preprocessor: Preprocessor
    ) -> None:
        self.of_feature = preprocessor.modality_of_feature
        self.scorers: list[list[Scorer]] = [
            [method.scorer(None, state) for method, state in zip(methods, of_modality) if state]
            for of_modality in zip(*(state["modalities"] for state in states))
        ]

    def logits(self, modality: int, X: np.ndarray) -> np.ndarray:
        """(experts, rows, classes), for a whole model matrix."""
        X = X.compress(self.of_feature == modality, axis=1)
        return np.stack([chunked(score, X) for score in self.scorers[modality]]).astype(float)
