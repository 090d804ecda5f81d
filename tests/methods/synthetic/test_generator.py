import numpy as np
import pandas as pd
import pytest
import torch

from adml import TabularDiffusion
from adml.errors import FitError
from adml.methods.synthetic.generator import check_spread
from adml.nn import diffusion
from tests.support import CLASSES, subjects


def generator(**settings):
    return TabularDiffusion(device="cpu").updated(
        {"generator": settings, "bagging": {"splits": 1, "share": 0.1}}
    )


def test_samples_are_balanced_legal_seeded_and_no_copies():
    X, y = subjects(200)
    model = generator(epochs=5).fit(X, CLASSES[y])
    rows, labels = model.sample(1000)
    assert pd.Series(labels).value_counts().to_dict() == {"CN": 500, "MCI": 500}
    assert rows.notna().all(axis=None) and set(rows) == set(X)
    assert set(rows.apoe) == set(X.apoe.dropna()) and not (rows.age % 1).any()
    assert rows.age.between(X.age.min(), X.age.max()).all()
    assert rows.merge(X, on=["r0", "r1"]).empty
    assert rows.r0[labels == "MCI"].mean() == pytest.approx(X.r0[y == 1].mean(), abs=0.2)
    pd.testing.assert_frame_equal(rows, model.sample(1000)[0])
    assert not rows.equals(model.sample(1000, random_state=1)[0])


def test_rare_flags_keep_their_prevalence_and_correlation_at_300_columns():
    rng = np.random.default_rng(0)
    latent = 0.8 * rng.normal(size=(600, 1)) + 0.6 * rng.normal(size=(600, 300))
    X = pd.DataFrame(np.c_[latent[:, :100] > 1.9, latent[:, 100:]]).add_prefix("c")
    rows = generator(epochs=5).fit(X, np.arange(600) % 2).sample(6000)[0][X.columns]
    flags, made = X.iloc[:, :100], rows.iloc[:, :100]
    assert set(made.to_numpy().ravel()) == {0, 1}
    assert made.mean(axis=None) == pytest.approx(flags.mean(axis=None), rel=0.15)
    assert (made.mean() - flags.mean()).abs().max() < 0.015
    assert made.sum(axis=1).corr(rows.c200) > 0.7 * flags.sum(axis=1).corr(X.c200)


def test_the_network_learns_a_shape_that_no_gaussian_copula_can():
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, 1000)
    ring = pd.DataFrame({"x": np.cos(angle), "y": np.sin(angle)}) + rng.normal(0, 0.03, (1000, 2))

    def off_the_ring(denoiser):
        rows = generator(denoiser=denoiser).fit(ring, np.arange(1000) % 2).sample(1000)[0]
        return (np.hypot(rows.x, rows.y) - 1).abs().mean()

    assert off_the_ring("residual") < 0.5 * off_the_ring("gaussian")


def test_the_papers_network_and_sampler_learn_a_correlation():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 600), columns=["a", "b"])
    model = generator(
        denoiser="plain",
        gated=False,
        anneal=False,
        sampler="ancestral",
        sampling_steps=100,
        width=32,
        epochs=150,
        patience=None,
    )
    rows = model.fit(X, np.arange(600) % 2).sample(500)[0]
    assert rows.a.corr(rows.b) == pytest.approx(0.9, abs=0.08)


@pytest.mark.parametrize("schedule", ["cosine", "linear"])
@pytest.mark.parametrize("sampler", [diffusion.sample_ode, diffusion.sample_ancestral])
def test_both_samplers_keep_a_standard_gaussian(schedule, sampler):
    torch.manual_seed(0)
    model = diffusion.Denoiser(4, 1, d=8, n_blocks=1, residual=True, gated=True).requires_grad_(False)
    x = sampler(
        model, torch.randn(4000, 4), torch.zeros(4000).long(), diffusion.angles(schedule, 200)[::10], 4.0
    )
    assert x.std().item() == pytest.approx(1, abs=0.03)


def test_exploded_or_collapsed_samples_fail_the_fit():
    with pytest.raises(FitError, match="exploded"):
        generator(denoiser="plain", epochs=1, sampler="ancestral").fit(*subjects())
    with pytest.raises(FitError, match="collapsed"):
        check_spread(np.ones((100, 5)))
