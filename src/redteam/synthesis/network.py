"""The conditional generator: the only model that is ever released."""

import torch
from torch import Tensor, nn

LATENT = 24
_WIDTH = 96


class Network(nn.Module):
    """From a cell (a label and a group) and a latent point to the logits of a record."""

    def __init__(self, cells: int, size: int) -> None:
        super().__init__()
        self.cells = cells
        self.layers = nn.Sequential(
            nn.Linear(LATENT + cells, _WIDTH), nn.LeakyReLU(0.2), nn.Linear(_WIDTH, size)
        )

    def forward(self, cell: Tensor, latent: Tensor) -> Tensor:
        condition = 3 * nn.functional.one_hot(cell, self.cells)
        logits: Tensor = self.layers(torch.cat([latent, condition], -1))
        return logits

    def draw(self, each: int) -> Tensor:
        """Logits of the shape (cells, each, size)."""
        cell = torch.arange(self.cells)[:, None].expand(-1, each)
        return self.forward(cell, torch.randn(self.cells, each, LATENT))
