import pytest
import torch

from adml.nn import diffusion

MEAN, SPREAD = 1.0, 0.4


def exact_noise(x, angle, y):
    """The best guess of the noise, where the data are Gaussian."""
    alpha, sigma = angle.cos(), angle.sin()
    return sigma * (x - alpha * MEAN) / ((alpha * SPREAD) ** 2 + sigma**2)


def test_the_ode_sampler_converges_to_the_exact_flow():
    noise, errors = torch.linspace(-2, 2, 9)[:, None], []
    for n_steps in (100, 400):
        path = diffusion.angles("cosine", n_steps)
        alpha, sigma = path[-1].cos(), path[-1].sin()
        exact = MEAN + SPREAD * (noise - alpha * MEAN) / ((alpha * SPREAD) ** 2 + sigma**2).sqrt()
        errors.append((diffusion.sample_ode(exact_noise, noise, None, path, 100) - exact).abs().max())
    assert errors[1] < 0.005 and errors[0] / errors[1] == pytest.approx(4, rel=0.1)  # Euler's is of order one


def test_the_ancestral_sampler_draws_from_the_data():
    torch.manual_seed(0)
    made = diffusion.sample_ancestral(
        exact_noise, torch.randn(20_000, 1), None, diffusion.angles("linear", 500), 100
    )
    assert (made.mean().item(), made.std().item()) == pytest.approx((MEAN, SPREAD), abs=0.015)
