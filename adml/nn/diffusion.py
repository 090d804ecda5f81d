"""A class-conditional DDPM (Ho et al. 2020): schedule, networks, loss and samplers.

x_t = alpha x_0 + sigma eps, with alpha = cos(angle) and sigma = sin(angle).
"""

import math
from collections.abc import Iterable
from itertools import pairwise

import torch
from torch import Tensor, nn


def angles(schedule: str, n_steps: int) -> Tensor:
    """The noise angle of each time step, rising from about 0 to about pi / 2."""
    if schedule == "cosine":
        return torch.linspace(0, 0.995 * math.pi / 2, n_steps + 1)[1:]
    beta = (torch.linspace(0.1, 20, n_steps) / n_steps).clamp(max=0.999)
    return (1 - beta).cumprod(0).clamp(min=1e-5).sqrt().acos()


class Denoiser(nn.Module):
    """Predicts the noise in x_t, given its angle and class.

    With `residual`, the data is taken to be whitened. A standard Gaussian's noise is exactly sigma x_t,
    so the network adds only alpha times a correction, which starts at zero. Without it, this is the
    paper's plain noise network.
    """

    frequencies: Tensor

    def __init__(self, d_data: int, n_classes: int, *, d: int, n_blocks: int, residual: bool) -> None:
        super().__init__()
        self.residual = residual
        self.register_buffer("frequencies", torch.logspace(0, 1.5, 8), persistent=False)
        self.time = nn.Linear(16, d)
        self.label = nn.Embedding(n_classes, d)
        self.stem = nn.Linear(d_data, d)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.SiLU(), nn.Linear(d, d), nn.SiLU(), nn.Linear(d, d)) for _ in range(n_blocks)
        )
        self.out = nn.Linear(d, d_data)
        nn.init.normal_(self.label.weight, std=0.3)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def raw(self, x: Tensor, angle: Tensor, y: Tensor) -> Tensor:
        """x: (rows, d_data); angle: (rows, 1) or (1, 1); y: (rows,)."""
        phase = angle * self.frequencies
        h = self.stem(x) + self.time(torch.cat([phase.sin(), phase.cos()], dim=1)) + self.label(y)
        for block in self.blocks:
            h = h + block(h)
        return self.out(h)

    def forward(self, x: Tensor, angle: Tensor, y: Tensor) -> Tensor:
        output = self.raw(x, angle, y)
        return angle.sin() * x + angle.cos() * output if self.residual else output


def noised(model: Denoiser, x0: Tensor, angle: Tensor, eps: Tensor) -> tuple[Tensor, Tensor]:
    """x_t, and what `model.raw` should make of it."""
    alpha, sigma = angle.cos(), angle.sin()
    return alpha * x0 + sigma * eps, alpha * eps - sigma * x0 if model.residual else eps


def denoising_loss(model: Denoiser, x: Tensor, target: Tensor, angle: Tensor, y: Tensor) -> Tensor:
    """The paper's equation 10. For a residual it is divided by alpha^2, which weighs all angles alike."""
    return (model.raw(x, angle, y) - target).square().mean()


def sample_ode(model: Denoiser, x: Tensor, y: Tensor, path: Tensor, limit: float) -> Tensor:
    """DDIM's deterministic flow, integrated in the angle: unlike DDIM's own step, that keeps the variance."""
    for angle, following in _strides(path):
        x0, eps = _estimate(model, x, angle, y, limit)
        x = x + (following - angle) * (angle.cos() * eps - angle.sin() * x0)
    return x


def sample_ancestral(model: Denoiser, x: Tensor, y: Tensor, path: Tensor, limit: float) -> Tensor:
    """The paper's reverse process, with variance beta."""
    for angle, following in _strides(path):
        _, eps = _estimate(model, x, angle, y, limit)
        beta = 1 - (angle.cos() / following.cos()).square()
        x = (x - beta / angle.sin() * eps) / (1 - beta).sqrt() + beta.sqrt() * torch.randn_like(x) * (
            following > 0
        )
    return x


def _strides(path: Tensor) -> Iterable[tuple[Tensor, Tensor]]:
    falling = torch.cat([path.flip(0), path.new_zeros(1)]).view(-1, 1, 1)
    return pairwise(falling)


def _estimate(model: Denoiser, x: Tensor, angle: Tensor, y: Tensor, limit: float) -> tuple[Tensor, Tensor]:
    """x_0, clipped to the limit, and the noise that goes with it."""
    x0 = ((x - angle.sin() * model(x, angle, y)) / angle.cos()).clamp_(-limit, limit)
    return x0, (x - angle.cos() * x0) / angle.sin()
