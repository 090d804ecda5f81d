"""The class-conditional diffusion model that makes synthetic subjects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, TypedDict

import numpy as np
import torch
from pydantic import Field

from adml.errors import FitError
from adml.methods.synthetic import copula
from adml.methods.synthetic.blanks import fit_blanks, with_blanks
from adml.methods.synthetic.grids import on_grid
from adml.methods.synthetic.marginals import Marginals, fit_marginals, from_scores
from adml.models.rows import Rows
from adml.models.runtime import seeded
from adml.models.settings import Count, NonNegative, Positive, Settings, configurable
from adml.models.state import State
from adml.models.steps import Split, Step
from adml.models.training import Training, restored, share_of_fits, weights
from adml.nn import diffusion
from adml.nn.training import train

LIMIT = 4.0  # normal scores are clipped to this while sampling
VALIDATION_ROWS = 512  # noised copies of validation subjects, drawn once, with both signs of noise
DRAWS, MOST_DRAWN_CELLS = 32, 2**19  # of the scores of ties and blanks: the network would memorise one draw
FEW_ROWS, PLENTY_OF_ROWS = 5, 50  # per column: see `_pace`
FEW_IN_ALL = 150
GAIN_EPOCHS = 40  # at most, for a network that is only a gain
LEAST_GAIN = 1e-3  # the share of the copula's validation loss that a network must remove to be kept


@configurable
class Generator(Training):
    # Departs from the paper, whose network ("plain") fails on wide, short tables. "residual" learns only
    # what a Gaussian copula misses; "gaussian" is that copula alone.
    denoiser: Literal["residual", "plain", "gaussian"] = "residual"
    gated: bool = True  # Departs from the paper: see `diffusion.Denoiser`
    width: Count = 96
    depth: Count = 2
    schedule: Literal["cosine", "linear"] = "cosine"
    timesteps: Count = 200
    # The share of the time steps at which a residual works. At the noisier ones, the copula is all but right.
    span: Annotated[float, Field(gt=0, le=1)] = 0.7
    # Departs from the paper: a few passes instead of one per time step.
    sampler: Literal["ode", "ancestral"] = "ode"
    sampling_steps: Count = 10
    epochs: Count = 300
    epoch_rows: Count | None = 1024  # Departs from the paper (None): an epoch draws no more rows than this
    batch_size: Count | None = 256
    lr: Positive = 4e-3
    weight_decay: NonNegative = 0.01
    patience: Count | None = 25
    anneal: bool = True

    def angles(self) -> torch.Tensor:
        """Those of the time steps at which the network works."""
        share = self.span if self.denoiser == "residual" else 1
        return diffusion.angles(self.schedule, self.timesteps)[: max(round(share * self.timesteps), 1)]

    def path(self) -> torch.Tensor:
        """The angles that sampling visits, rising."""
        angles = self.angles()
        steps = torch.linspace(len(angles) - 1, 0, min(self.sampling_steps, len(angles)))
        return angles[steps.round().long().flip(0)]

    def in_words(self) -> str:
        copula = "a Gaussian copula"
        model = {
            "gaussian": copula,
            "plain": "a denoising diffusion network on normal scores",
            "residual": f"{copula}, and a denoising diffusion network for what that misses",
        }[self.denoiser]
        return f"Synthetic subjects came from {model}."

    def surprise(self, metrics: Mapping[str, float]) -> str:
        if (kept := metrics.get("network_kept", 1)) == 1:
            return ""
        return (
            f"In {share_of_fits(1 - kept)}, the diffusion network did no better than the Gaussian copula on "
            "inner validation subjects and was discarded, so the synthetic subjects came from the copula "
            "alone."
        )


class GeneratorState(TypedDict, total=False):
    settings: dict[str, Any]
    marginals: Marginals
    correlation: State  # see `copula.correlation`
    curves: dict[str, list[float]]  # this and the next, unless the denoiser is "gaussian"
    metrics: dict[str, float]
    weights: dict[str, np.ndarray]  # this and the next, if the metric "network_kept" is 1
    pace: float


@configurable
class Copula(Settings):
    def in_words(self) -> str:
        return "A Gaussian copula was fitted, with each class's own marginals."


def fit_copula(split: Split, settings: Copula) -> GeneratorState:
    """A generator without a network. Landmarks come from it, and `fit_generator` goes on from it."""
    train, rng = split.train, np.random.default_rng(split.seed)
    return {
        "settings": Generator(denoiser="gaussian").to_dict(),
        "marginals": fit_marginals(train, split.preprocessor.is_text, split.n_classes),
        "correlation": copula.Scores(*copula.rank_bounds(train.raw, train.y), rng).fit(),
    }


COPULA = Step("copula", fit_copula, Copula())


def generator_step(settings: Generator) -> Step:
    return Step("generator", fit_generator, settings, (COPULA,))


def fit_generator(split: Split, settings: Generator, gaussian: GeneratorState) -> GeneratorState:
    """The validation rows are ranked among the training rows, and serve only to stop the network early."""
    state, fitted = gaussian | {"settings": settings.to_dict()}, gaussian["correlation"]
    if settings.denoiser == "gaussian":
        return state
    if settings.denoiser == "plain":
        state["correlation"] = copula.independent(split.train.raw.shape[1])
    both, n, rng = split.train + split.validation, len(split.train.y), np.random.default_rng(split.seed)
    scores = copula.Scores(*copula.rank_bounds(both.raw, both.y), rng)
    for _ in range(copula.SWEEPS // 2 if scores.loose.size else 0):  # the correlation has settled already
        scores.redraw(fitted)
    pace = _pace(*split.train.raw.shape) if settings.denoiser == "residual" and settings.gated else 1.0
    n_draws = np.clip(MOST_DRAWN_CELLS // scores.z.size, 1, DRAWS if scores.loose.size and pace else 1)
    z = np.stack([scores.redraw(fitted) for _ in range(n_draws)])
    white = (
        copula.whitened_apart(z[:, :n], state["correlation"], rng),
        copula.scaled(z[:, n:], state["correlation"], -0.5),
    )
    settings = settings if pace else replace(settings, epochs=min(settings.epochs, GAIN_EPOCHS))
    state |= _fit_denoiser(split, settings, pace, *white)
    check_spread(_scores(state, np.arange(256) % split.n_classes, split.device))
    return state


def _fit_denoiser(
    split: Split, settings: Generator, pace: float, z: np.ndarray, z_val: np.ndarray
) -> GeneratorState:
    """The training and the validation rows' scores are (draws, rows, columns)."""
    n, residual = len(split.train.y), settings.denoiser == "residual"
    x0, x_val = (split.tensor(part.astype(np.float32)).flatten(0, 1) for part in (z, z_val))
    y, y_val = (split.tensor(rows.y).repeat(len(z)) for rows in (split.train, split.validation))
    model = _denoiser(settings, z.shape[2], split.n_classes, pace).to(split.device)
    angles = settings.angles().to(split.device)

    def some(count: int, among: int) -> torch.Tensor:
        return torch.randint(among, (count,), device=y.device)

    def loss(batch: torch.Tensor) -> torch.Tensor:
        rows, angle = some(len(batch), len(y)), angles[some(len(batch), len(angles)), None]
        noise = torch.randn(len(batch), x0.shape[1], device=y.device)
        return diffusion.denoising_loss(
            model, *diffusion.noised(model, x0[rows], angle, noise), angle, y[rows]
        )

    count = VALIDATION_ROWS if pace else VALIDATION_ROWS // 4
    rows = (torch.arange(count, device=y.device) % len(y_val)).repeat(2)
    angle, noise = angles[some(count, len(angles)).repeat(2), None], torch.randn_like(x_val[rows[:count]])
    held_out = *diffusion.noised(model, x_val[rows], angle, torch.cat([noise, -noise])), angle, y_val[rows]

    def validate() -> torch.Tensor:
        return diffusion.denoising_loss(model, *held_out)

    n_rows = min(n, settings.epoch_rows or n)
    curves = train(model, loss, n_rows, settings, validate, replay=True, average=residual)
    with torch.no_grad():
        gain = 1 - float(validate() / held_out[1].square().mean())
    if residual and gain < LEAST_GAIN:
        return {"curves": curves, "metrics": {"network_kept": 0.0, "network_gain": 0.0}}
    metrics = {"network_kept": 1.0} | ({"network_gain": gain} if residual else {})
    return {"curves": curves, "metrics": metrics, "weights": weights(model), "pace": pace}


def _pace(n_rows: int, n_columns: int) -> float:
    """With few rows, the network's blocks only memorise them, and its gain alone can learn anything."""
    few = n_rows < max(FEW_ROWS * n_columns, FEW_IN_ALL)
    return 0.0 if few else min(n_rows / n_columns / PLENTY_OF_ROWS, 1) ** 2


def check_spread(z: np.ndarray) -> None:
    """Normal scores should have a spread of 1. The marginals would hide any other as spikes."""
    spread = np.median(z.std(0))
    if not np.isfinite(z).all() or not 0.5 < spread < 2:
        fate = "collapsed" if spread <= 0.5 else "exploded"
        raise FitError(
            f"The generator's samples {fate}: their spread is {spread:.2g} times the real one. Use "
            "generator.denoiser=residual, or a wider network, more epochs or a lower learning rate."
        )


def in_turn(shares: np.ndarray, n: int) -> np.ndarray:
    """`n` class positions, such that every stretch of them has about these shares."""
    due = (np.arange(n) + 0.5) / shares[:, None]  # (classes, turns)
    return np.argsort(due, axis=None, kind="stable")[:n] // n


def sample(
    members: Sequence[GeneratorState], y: np.ndarray, seed: int, device: str = "cpu", *, even: bool
) -> np.ndarray:
    """A raw matrix for these class positions, a stretch of it from each member. See `copula.evened`."""
    rng, n_classes = np.random.default_rng(seed), len(members[0]["marginals"]["values"])
    size = -(-len(y) // (len(members) * n_classes)) * n_classes  # whole rounds of the classes
    parts, scores = [slice(start, start + size) for start in range(0, len(y), size)], []
    for member, rows in zip(members, parts):
        with seeded(int(rng.integers(2**31)), device):
            scores.append(_scores(member, np.resize(y[rows], size), device)[: len(y[rows])])
    z = copula.evened(np.concatenate(scores), y, rng) if even else np.concatenate(scores)
    lines = [member["marginals"] for member in members]
    return np.concatenate(
        [on_grid(from_scores(z[rows], y[rows], m), m["grid"]) for m, rows in zip(lines, parts)]
    )


def sample_like(
    real: Rows, state: GeneratorState, y: np.ndarray, seed: int, device: str = "cpu", *, exact: bool = False
) -> np.ndarray:
    """A raw matrix with blanks like those of the real rows.

    An `exact` one has even marginals and the columns' decimals, which rows to pretrain on can do without.
    Departs from the paper, whose rows are complete: an encoder has to meet imputed values in pretraining too.
    """
    if exact:
        raw = sample([state], y, seed, device, even=True)
    else:
        with seeded(int(np.random.default_rng(seed).integers(2**31)), device):
            raw = from_scores(_scores(state, y, device), y, state["marginals"])
    return with_blanks(raw, y, fit_blanks(real.raw, real.y, real.people), seed + 1)


def network_of(state: GeneratorState) -> diffusion.Denoiser | None:
    if "weights" not in state:
        return None
    n_classes, n_columns, _ = state["marginals"]["values"].shape
    model = _denoiser(Generator(**state["settings"]), n_columns, n_classes, state["pace"])
    return restored(model, state["weights"])


@torch.no_grad()
def _scores(state: GeneratorState, y: np.ndarray, device: str) -> np.ndarray:
    settings = Generator(**state["settings"])
    x = torch.randn(len(y), state["marginals"]["values"].shape[1], device=device)
    if model := network_of(state):
        sampler = diffusion.sample_ode if settings.sampler == "ode" else diffusion.sample_ancestral
        model, path, size = model.to(device), settings.path().to(device), 512 if device == "cpu" else len(y)
        parts = zip(x.split(size), torch.as_tensor(y, device=device).split(size))
        x = torch.cat([sampler(model, part, labels, path, LIMIT) for part, labels in parts])
    return copula.scaled(x.cpu().numpy(), state["correlation"], 0.5) / copula.spread(state["correlation"])


def _denoiser(settings: Generator, n_columns: int, n_classes: int, pace: float) -> diffusion.Denoiser:
    shape = {"d": settings.width, "n_blocks": settings.depth}
    residual = settings.denoiser == "residual"
    return diffusion.Denoiser(
        n_columns, n_classes, **shape, residual=residual, gated=settings.gated, pace=pace
    )
