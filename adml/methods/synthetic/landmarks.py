"""Points that are nobody's, for methods that score a subject by its nearness to others."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from adml.methods.synthetic.generator import COPULA, GeneratorState, in_turn, sample_like
from adml.models.base import Classifier
from adml.models.settings import Settings, configurable
from adml.models.state import State
from adml.models.steps import Split, Step

FEWEST, MOST = 200, 1000  # otherwise, as many as there are training rows


@configurable
class Landmarks(Settings):
    def in_words(self) -> str:
        return (
            f"Nearness was measured to landmarks: {FEWEST} to {MOST:,} synthetic subjects from a Gaussian "
            "copula of the training subjects."
        )


def fit_landmarks(split: Split, settings: Landmarks, copula: GeneratorState) -> State:
    """Their model matrix "X", and their classes "y"."""
    y = in_turn(np.bincount(split.train.y), int(np.clip(len(split.train.y), FEWEST, MOST)))
    return {"X": split.preprocessor.transform(sample_like(split.train, copula, y, split.seed)), "y": y}


LANDMARKS = Step("landmarks", fit_landmarks, Landmarks(), (COPULA,))


@configurable
class LandmarkClassifier(Classifier):
    """A method that scores a subject against landmarks.

    Parameters
    ----------
    landmarks
        Departs from the papers' "real" ones, the training subjects, whose rows the model then has to hold.
    """

    landmarks: Literal["synthetic", "real"] = "synthetic"

    @property
    def scores_against_rows(self) -> bool:  # type: ignore[override]
        return self.landmarks == "real"

    def landmark_steps(self) -> tuple[Step, ...]:
        """The first of its `steps`, unless the landmarks are the training rows."""
        return () if self.scores_against_rows else (LANDMARKS,)

    def step_on_landmarks(self, name: str, fit: Callable[..., Any], settings: Settings, *needs: Step) -> Step:
        """`fit` gets the state of the synthetic landmarks, if there are any, after those of `needs`."""
        return Step(
            name, fit, settings, (*needs, *self.landmark_steps()), per_subject=self.scores_against_rows
        )

    def landmark_rows(self, rows: np.ndarray | None, states: tuple[Any, ...]) -> np.ndarray:
        """From the arguments of `scorer`."""
        return states[0]["X"] if rows is None else rows
