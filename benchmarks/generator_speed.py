"""Fitting a generator and drawing 4,000 samples from simulated-nacc, beside TVAE and a textbook DDPM."""

import time
import warnings

import numpy as np
import torch
from ctgan import TVAE
from torch import nn

from adml import TabularDiffusion
from adml.data.layout import Layout
from adml.models.preprocessing.preprocessor import Preprocessing, Preprocessor
from adml.models.runtime import limited
from adml.process import collect_less
from benchmarks.generator_fidelity import HEADER, halves, judge

SAMPLES = 4000


def ours(X, y):
    return TabularDiffusion(device="cpu").fit(X, y).sample(SAMPLES)


def complete(X):
    """The raw matrix with median imputation, which both peers need, and its table."""
    table = Preprocessor.fit(X, Layout.flat(X), Preprocessing())
    raw = table.encode(X)
    return table, np.where(np.isnan(raw), np.nanquantile(raw, 0.5, axis=0, method="nearest"), raw)


def tvae(X, y):
    table, raw = complete(X)
    frame = table.decode(raw).astype(dict.fromkeys(table.categories, object)).copy().assign(label=y)
    model = TVAE(enable_gpu=False)
    with warnings.catch_warnings(action="ignore"):
        model.fit(frame, [column for column in frame if frame[column].nunique() <= 10])
        made = model.sample(SAMPLES)
    return made, made.pop("label").to_numpy(int)


def textbook(X, y, n_steps=1000, n_updates=4000):
    """Ho et al.'s algorithms 1 and 2 on standardised columns, with clipped samples."""
    table, raw = complete(X)
    mean, sd = raw.mean(0), raw.std(0) + 1e-9
    x0, labels = torch.tensor((raw - mean) / sd, dtype=torch.float32), torch.tensor(y)
    beta = torch.linspace(1e-4, 0.02, n_steps)
    alpha_bar = (1 - beta).cumprod(0)
    network = nn.Sequential(
        nn.Linear(x0.shape[1] + 2, 512),
        nn.SiLU(),
        nn.Linear(512, 512),
        nn.SiLU(),
        nn.Linear(512, x0.shape[1]),
    )
    optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    for _ in range(n_updates):
        rows, t, eps = (
            torch.randint(len(y), (256,)),
            torch.randint(n_steps, (256, 1)),
            torch.randn(256, x0.shape[1]),
        )
        noisy = alpha_bar[t].sqrt() * x0[rows] + (1 - alpha_bar[t]).sqrt() * eps
        optimiser.zero_grad()
        (network(torch.cat([noisy, t / n_steps, labels[rows, None]], 1)) - eps).square().mean().backward()
        optimiser.step()
    x, made = torch.randn(SAMPLES, x0.shape[1]), torch.arange(SAMPLES)[:, None] % 2
    with torch.no_grad():
        for t in reversed(range(n_steps)):
            eps = network(torch.cat([x, torch.full((SAMPLES, 1), t / n_steps), made], 1))
            x = (x - beta[t] / (1 - alpha_bar[t]).sqrt() * eps) / (1 - beta[t]).sqrt()
            x = (x + (t > 0) * beta[t].sqrt() * torch.randn_like(x)).clamp(-5, 5)
    values = (x.numpy() * sd + mean).clip(raw.min(0), raw.max(0))
    return table.decode(np.where((raw % 1).any(0), values, values.round())), made[:, 0].numpy()


def main() -> None:
    collect_less()  # for the peers too, which would otherwise lose much of their time to page faults
    _, train, _, y_train, _ = data = halves("simulated-nacc", 0, test_size=0.2)
    torch.optim.Adam(nn.Linear(1, 1).parameters())  # torch's lazy imports belong to no generator
    print(f"| generator | seconds | {' | '.join(HEADER[:2])} |\n|---|---|---|---|")
    for name, generate in (("adml", ours), ("TVAE", tvae), ("textbook DDPM", textbook)):
        torch.manual_seed(0)
        with limited(1):
            start = time.perf_counter()
            made = generate(train, y_train)
            seconds = time.perf_counter() - start
            detection, taught, *_ = judge(*data, *made, 0)
        print(f"| {name} | {seconds:.1f} | {detection:.3f} | {taught:.3f} |", flush=True)


if __name__ == "__main__":
    main()
