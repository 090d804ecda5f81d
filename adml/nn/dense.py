"""Networks on the plain feature vector."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from adml.nn.layers import Dropout, mlp


class LateFusion(nn.Module):
    def __init__(
        self, modalities: list[list[int]], d_hidden: Sequence[int], n_classes: int, dropout: float
    ) -> None:
        super().__init__()
        self.modalities = [torch.tensor(features) for features in modalities]
        self.towers = nn.ModuleList(
            mlp(len(features), d_hidden[:-1], d_hidden[-1], dropout) for features in modalities
        )
        self.head = nn.Sequential(
            nn.ReLU(), Dropout(dropout), nn.Linear(d_hidden[-1] * len(modalities), n_classes)
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.head(
            torch.cat([tower(x[:, features]) for tower, features in zip(self.towers, self.modalities)], dim=1)
        )


class ResNet(nn.Module):
    def __init__(self, d_in: int, d: int, n_blocks: int, n_classes: int, dropout: float) -> None:
        super().__init__()
        self.stem = nn.Linear(d_in, d)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(d), mlp(d, [d], d, dropout), Dropout(dropout)) for _ in range(n_blocks)
        )
        self.head = nn.Sequential(nn.LayerNorm(d), nn.ReLU(), nn.Linear(d, n_classes))

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        for block in self.blocks:
            x = x + block(x)
        return self.head(x)
