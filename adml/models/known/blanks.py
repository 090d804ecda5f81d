"""Scattered blanks. A filled-in value is not neutral, so the sketch takes over as far as they matter."""

from typing import TypedDict

import numpy as np

from adml.models.known import sketch
from adml.models.known.sketch import Sketch

EVEN = 0.1  # information that is taken to be spread over all features, since the sketch sees only means


class Blanks(TypedDict):
    sketch: Sketch
    slope: float  # that calibrates the sketch's logits
    learned: np.ndarray  # (features,): where the model does better with the blanks that it met in training


def kept_share(picture: Sketch, inside: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(rows,): how much of the information in the features `inside` is in the `known` ones."""
    nothing = np.zeros(known.shape)
    whole, part = (sketch.read(picture, nothing, mask).information for mask in (inside, known))
    return ((part + EVEN * known.sum(1) / inside.sum(1)) / (whole + EVEN)).clip(0, 1)


def tempered(logits: np.ndarray, slope: float, known: np.ndarray) -> np.ndarray:
    """The sketch's overconfidence comes from counting like features twice, so it fades as they get fewer."""
    return logits / (1 + (1 / slope - 1) * known.mean(1, keepdims=True))


def corrected(
    blanks: Blanks, logits: np.ndarray, X: np.ndarray, inside: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """The sketch's logits for the known features, plus the kept share of what the model adds to the sketch.

    logits: (..., rows, classes), from the features `inside`, whose blanks X has filled in. With no blank
    they come back as they are, and with nothing known they are the classes' shares.
    """
    if not len(rows := np.flatnonzero((inside != known).any(1))):
        return logits
    picture, slope, logits = blanks["sketch"], blanks["slope"], logits.copy()
    X, inside, known = X[rows], inside[rows], known[rows]
    kept, prior = kept_share(picture, inside, known)[:, None], np.log(picture["shares"])
    whole, part = (tempered(sketch.read(picture, X, mask).logits, slope, mask) for mask in (inside, known))
    logits[..., rows, :] = prior + part + kept * (logits[..., rows, :] - prior - whole)
    return logits
