"""A class-conditional DDPM (Ho et al. 2020): schedule, networks, loss and samplers.

x_t = alpha x_0 + sigma eps, with alpha = cos(angle) and sigma = sin(angle).
"""

import math
from collections.abc import Iterable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from adml.nn.layers import zeroed


def angles(schedule: str, n_steps: int) -> Tensor:
    """The noise angle of each time step, rising from about 0 to about pi / 2."""
    if schedule == "cosine":
        return torch.linspace(0, 0.995 * math.pi / 2, n_steps + 1)[1:]
    beta = (torch.linspace(0.1, 20, n_steps) / n_steps).clamp(max=0.999)
    return (1 - beta).cumprod(0).clamp(min=1e-5).sqrt().acos()


class Gated(nn.Module):
    """A SwiGLU block (Shazeer 2020). Its products learn how one column changes another's effect."""

    def __init__(self, d: int) -> None:
        super().__init__()
        self.inner, self.outer = nn.Linear(d, 2 * d), nn.Linear(d, d)

    def forward(self, h: Tensor) -> Tensor:
        gate, value = self.inner(h).chunk(2, dim=1)
        return self.outer(silu(gate) * value)


class Gain(nn.Module):
    """A factor on a whole row, from its length: some subjects and classes vary more in every column.

    With so few weights, it can learn from a table that is too short for the main network.
    """

    def __init__(self, n_classes: int) -> None:
        super().__init__()
        self.time, self.length = nn.Linear(16, 16), nn.Linear(1, 16, bias=False)
        self.label, self.out = nn.Embedding(n_classes, 16), zeroed(nn.Linear(16, 1))
        nn.init.normal_(self.label.weight, std=0.15)

    def forward(self, x: Tensor, waves: Tensor, y: Tensor) -> Tensor:
        length = (x.square().mean(1, keepdim=True) + 0.1).log()
        return 4 * self.out(torch.tanh(0.3 * self.time(waves) + self.length(2 * length) + self.label(y)))


class Denoiser(nn.Module):
    """Predicts the noise in x_t, given its angle and class.

    With `residual`, the data is taken to be whitened. A standard Gaussian's noise is exactly sigma x_t,
    so the network adds only alpha times a correction, which starts at zero. Without it, this is the
    paper's plain noise network. With `gated`, it has `Gated` blocks and a `Gain`.
    """

    frequencies: Tensor

    def __init__(
        self,
        d_data: int,
        n_classes: int,
        *,
        d: int,
        n_blocks: int,
        residual: bool,
        gated: bool,
        pace: float = 1,
    ) -> None:
        """A `pace` below one slows the blocks, so that the gain learns before they memorise. 0 drops them."""
        super().__init__()
        self.residual, self.pace = residual, pace
        self.register_buffer("frequencies", torch.logspace(0, 1.5, 8), persistent=False)
        self.gain = Gain(n_classes) if gated else None
        if not pace:
            return
        self.time = nn.Linear(16, d)
        self.label = nn.Embedding(n_classes, d)
        self.stem = nn.Linear(d_data, d)
        self.blocks = nn.ModuleList(
            Gated(d) if gated else nn.Sequential(nn.SiLU(), nn.Linear(d, d), nn.SiLU(), nn.Linear(d, d))
            for _ in range(n_blocks)
        )
        self.out = zeroed(nn.Linear(d, d_data))
        nn.init.normal_(self.label.weight, std=0.3)

    def raw(self, x: Tensor, angle: Tensor, y: Tensor) -> Tensor:
        """x: (rows, d_data); angle: (rows, 1) or (1, 1); y: (rows,)."""
        phase = angle * self.frequencies
        waves = torch.cat([phase.sin(), phase.cos()], dim=1)
        output = x * (self.gain(x, waves, y) * (2 * angle).sin() if self.gain else 0)
        if not self.pace:
            return output
        h = self.stem(x) + self.time(waves) + self.label(y)
        for block in self.blocks:
            h = h + block(h)
        return output.add(self.out(h), alpha=self.pace)

    def forward(self, x: Tensor, angle: Tensor, y: Tensor) -> Tensor:
        output = self.raw(x, angle, y)
        return (angle.cos() * output).addcmul_(angle.sin(), x) if self.residual else output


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
        velocity = (angle.cos() * x).sub_(_estimate(model, x, angle, y, limit))  # times sigma
        x = x.addcmul(velocity, (following - angle) / angle.sin())
    return x


def sample_ancestral(model: Denoiser, x: Tensor, y: Tensor, path: Tensor, limit: float) -> Tensor:
    """The paper's reverse process, with variance beta."""
    for angle, following in _strides(path):
        eps = (x - angle.cos() * _estimate(model, x, angle, y, limit)) / angle.sin()
        beta = 1 - (angle.cos() / following.cos()).square()
        x = (x - beta / angle.sin() * eps) / (1 - beta).sqrt() + beta.sqrt() * torch.randn_like(x) * (
            following > 0
        )
    return x


def sample_given(model: Denoiser, x0: Tensor, free: Tensor, y: Tensor, path: Tensor, limit: float) -> Tensor:
    """Redraw x0 along the orthonormal directions `free`, (d_data, unknown), and keep the rest of it.

    Annealed Gibbs sampling: noise the rows, and draw them back with a Gaussian's variance about the estimate.
    """
    for angle in path.flip(0).view(-1, 1, 1):
        mean = _estimate(model, angle.cos() * x0 + angle.sin() * torch.randn_like(x0), angle, y, limit)
        x0 = x0 + (mean + angle.sin() * torch.randn_like(x0) - x0) @ free @ free.T
    return x0


def _strides(path: Tensor) -> Iterable[tuple[Tensor, Tensor]]:
    falling = torch.cat([path.flip(0), path.new_zeros(1)]).view(-1, 1, 1)
    return pairwise(falling)


def _estimate(model: Denoiser, x: Tensor, angle: Tensor, y: Tensor, limit: float) -> Tensor:
    """x_0, clipped to the limit."""
    return x.addcmul(model(x, angle, y), -angle.sin()).div_(angle.cos()).clamp_(-limit, limit)
