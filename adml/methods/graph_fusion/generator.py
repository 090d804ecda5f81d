"""The class-conditional diffusion model that makes synthetic subjects."""

from collections.abc import Mapping
from typing import Any, Literal, Self, TypedDict

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted

from adml.errors import FitError, UserError
from adml.methods.graph_fusion import copula
from adml.models.estimator import Estimator
from adml.models.preprocessing.preprocessor import Preprocessor
from adml.models.rows import Rows
from adml.models.runtime import limited, seeded
from adml.models.settings import Count, NonNegative, Positive, configurable, default
from adml.models.state import State
from adml.models.steps import Split, Step
from adml.models.training import Training, restored, share_of_fits, weights
from adml.nn import diffusion
from adml.nn.training import train

LIMIT = 4.0  # normal scores are clipped to this while sampling
VALIDATION_ROWS = 512  # noised copies of the validation subjects, drawn once


@configurable
class Generator(Training):
    # Departs from the paper, whose network ("plain") fails on wide, short tables. "residual" learns only
    # what a Gaussian copula misses; "gaussian" is that copula alone.
    denoiser: Literal["residual", "plain", "gaussian"] = "residual"
    width: Count = 64
    depth: Count = 2
    schedule: Literal["cosine", "linear"] = "cosine"
    timesteps: Count = 200
    # Departs from the paper: 20 passes instead of one per time step.
    sampler: Literal["ode", "ancestral"] = "ode"
    sampling_steps: Count = 20
    epochs: Count = 400
    batch_size: Count | None = 256
    lr: Positive = 6e-3
    weight_decay: NonNegative = 0.01
    patience: Count | None = 50

    def in_words(self) -> str:
        copula = "a Gaussian copula with each class's own marginals"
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
    marginals: State
    correlation: State  # unless the denoiser is "plain"
    curves: dict[str, list[float]]  # this and the next, unless it is "gaussian"
    metrics: dict[str, float]
    weights: dict[str, np.ndarray]  # if the metric "network_kept" is 1


def fit_generator(split: Split, settings: Generator) -> GeneratorState:
    """The validation rows are ranked among the training rows, and serve only to stop the network early."""
    rows, rng = split.train, np.random.default_rng(split.seed)
    both = [np.concatenate(pair) for pair in ((rows.raw, split.validation.raw), (rows.y, split.validation.y))]
    trains = np.arange(len(both[1])) < len(rows.y)
    z, correlation = copula.normal_scores(*copula.rank_bounds(*both), trains, rng)
    state: GeneratorState = {
        "settings": settings.to_dict(),
        "marginals": copula.fit_marginals(rows.raw, rows.y, split.n_classes),
    }
    if settings.denoiser != "plain":
        state["correlation"] = correlation
        z = copula.scaled(z, correlation, -0.5)
    if settings.denoiser != "gaussian":
        state |= _fit_denoiser(split, settings, z[trains].astype(np.float32), z[~trains].astype(np.float32))
    check_spread(_scores(state, np.arange(256) % split.n_classes, split.device))
    return state


def _fit_denoiser(split: Split, settings: Generator, z: np.ndarray, z_val: np.ndarray) -> GeneratorState:
    model = _denoiser(settings, z.shape[1], split.n_classes).to(split.device)
    angles = diffusion.angles(settings.schedule, settings.timesteps).to(split.device)

    def noised(x0: torch.Tensor, y: torch.Tensor) -> tuple[torch.Tensor, ...]:
        angle = angles[torch.randint(len(angles), (len(y), 1), device=y.device)]
        return *diffusion.noised(model, x0, angle, torch.randn_like(x0)), angle, y

    x0, y = split.tensor(z), split.tensor(split.train.y)
    again = np.arange(max(VALIDATION_ROWS, len(z_val))) % len(z_val)
    held_out = noised(split.tensor(z_val[again]), split.tensor(split.validation.y[again]))
    curves = train(
        model,
        lambda batch: diffusion.denoising_loss(model, *noised(x0[batch], y[batch])),
        len(y),
        settings,
        lambda: diffusion.denoising_loss(model, *held_out),
        replay=True,
    )
    # A residual that early stopping left at zero changes no sample, so it is neither kept nor run.
    helps = not model.residual or bool(model.out.weight.any())
    state: GeneratorState = {"curves": curves, "metrics": {"network_kept": float(helps)}}
    if helps:
        state["weights"] = weights(model)
    return state


def check_spread(z: np.ndarray) -> None:
    """Normal scores should have a spread of 1. The marginals would hide any other as spikes."""
    spread = np.median(z.std(0))
    if not np.isfinite(z).all() or not 0.5 < spread < 2:
        fate = "collapsed" if spread <= 0.5 else "exploded"
        raise FitError(
            f"The generator's samples {fate}: their spread is {spread:.2g} times the real one. Use "
            "generator.denoiser=residual, or a wider network, more epochs or a lower learning rate."
        )


def sample(
    state: GeneratorState, n_rows: int, seed: int, device: str = "cpu"
) -> tuple[np.ndarray, np.ndarray]:
    """A complete raw matrix, and class positions in equal numbers."""
    y = np.arange(n_rows) % len(state["marginals"]["values"])
    with seeded(seed, device):
        return copula.from_scores(_scores(state, y, device), y, state["marginals"]), y


def with_blanks(raw: np.ndarray, y: np.ndarray, real: Rows, rng: np.random.Generator) -> np.ndarray:
    """Give each synthetic row the blanks of a real subject of its class.

    Departs from the paper, whose rows are complete: an encoder has to meet imputed values in pretraining too.
    """
    blanks = np.zeros(raw.shape, bool)
    for k in np.unique(y):
        blanks[y == k] = rng.choice(np.isnan(real.raw[real.y == k]), (y == k).sum())
    return np.where(blanks, np.nan, raw)


@torch.no_grad()
def _scores(state: GeneratorState, y: np.ndarray, device: str) -> np.ndarray:
    settings = Generator(**state["settings"])
    n_classes, n_columns, _ = state["marginals"]["values"].shape
    x = torch.randn(len(y), n_columns, device=device)
    if settings.denoiser != "gaussian" and state["metrics"]["network_kept"]:
        model = restored(_denoiser(settings, n_columns, n_classes), state["weights"]).to(device)
        steps = torch.linspace(settings.timesteps - 1, 0, min(settings.sampling_steps, settings.timesteps))
        path = diffusion.angles(settings.schedule, settings.timesteps)[steps.round().long().flip(0)].to(
            device
        )
        sampler = diffusion.sample_ode if settings.sampler == "ode" else diffusion.sample_ancestral
        size = 512 if device == "cpu" else len(y)
        parts = zip(x.split(size), torch.as_tensor(y, device=device).split(size))
        x = torch.cat([sampler(model, part, labels, path, LIMIT) for part, labels in parts])
    z = x.cpu().numpy()
    if settings.denoiser != "plain":
        z = copula.scaled(z, state["correlation"], 0.5) / copula.spread(state["correlation"])
    return z


def _denoiser(settings: Generator, n_columns: int, n_classes: int) -> diffusion.Denoiser:
    residual = settings.denoiser == "residual"
    return diffusion.Denoiser(
        n_columns, n_classes, d=settings.width, n_blocks=settings.depth, residual=residual
    )


@configurable
class TabularDiffusion(Estimator):
    """Makes synthetic subjects like those of a table. They are not anonymous: guard them like the table.

    Parameters
    ----------
    generator
        The diffusion model: its `denoiser`, `schedule`, `sampler` and training.

    `Estimator` describes the other parameters.

    Examples
    --------
    >>> synthetic, labels = TabularDiffusion().fit(X, y).sample(500)
    """

    generator: Generator = default(Generator())

    def step(self) -> Step:
        return Step("generator", fit_generator, self.generator)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        with limited(self.threads):
            data = self.prepare(X, y, groups)
        self.n_features_in_ = len(data.columns)
        (members,) = data.fit_members([self.step()], self.n_jobs, self.threads).values()
        return self.restore(data.preprocessor, data.target.classes, list(members.values()))

    def restore(self, preprocessor: Preprocessor, classes: Any, members: list[Any]) -> Self:
        self.preprocessor_, self.classes_, self.members_ = preprocessor, np.asarray(classes), members
        return self

    def sample(self, n: int, *, random_state: int | None = None) -> tuple[pd.DataFrame, np.ndarray]:
        """`n` subjects without blanks, in balanced classes. By default the seed is the estimator's."""
        check_is_fitted(self)
        if n < 1:
            raise UserError(f"Cannot make {n} subjects. Ask for at least one.")
        rng = np.random.default_rng(self.random_state if random_state is None else random_state)
        # Each member's share is whole rounds of the classes, which keeps the balance.
        n_classes = len(self.classes_)
        share = -(-n // (len(self.members_) * n_classes)) * n_classes
        parts = [sample(member, share, int(rng.integers(2**31))) for member in self.members_]
        raw, y = (np.concatenate(arrays)[:n] for arrays in zip(*parts))
        return self.preprocessor_.decode(raw), self.classes_[y]
