"""The baseline: the same generator as the decoder of a conditional autoencoder, under opacus's DP-SGD."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from opacus import GradSampleModule
from opacus.optimizers import DPOptimizer
from torch import Tensor, nn

from redteam.core.generator import Recipe
from redteam.core.records import Ints, Records
from redteam.synthesis import noise
from redteam.synthesis.ledger import Ledger
from redteam.synthesis.network import LATENT, Network
from redteam.synthesis.spaces import Space
from redteam.training.descent import Descent, linear

_LEARNING_RATE = 0.01
_ROWS_AT_ONCE = 64


class _Autoencoder(nn.Module):
    def __init__(self, network: Network, size: int) -> None:
        super().__init__()
        self.encoder, self.decoder = nn.Linear(size, 2 * LATENT), network

    def forward(self, points: Tensor, cell: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.encoder(points).chunk(2, dim=1)
        log_variance = log_variance.clamp(-8, 4)
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(1) / 2
        return self.decoder(cell, mean + draws * (log_variance / 2).exp()), divergence


class _Optimizer(DPOptimizer):  # type: ignore[misc]
    def add_noise(self) -> None:
        """torch's generator, which opacus would use, has a seed of 32 bits that could be searched for."""
        for parameter in self.params:
            drawn = noise.normal(*parameter.shape) * self.noise_multiplier * self.max_grad_norm
            parameter.grad = (parameter.summed_grad + torch.from_numpy(drawn)).float()


def descend(
    network: Network,
    space: Space,
    records: Records,
    cells: Ints,
    ledger: Ledger,
    recipe: Recipe,
    tick: Callable[[], None],
) -> None:
    """The sampling rate is a setting and the gradients are summed, so the number of rows is never used."""
    model = GradSampleModule(_Autoencoder(network, space.size), loss_reduction="sum")
    descent = Descent(model.parameters(), _LEARNING_RATE, linear(recipe.steps, 0.05))
    optimizer = _Optimizer(
        descent.optimizer,
        noise_multiplier=ledger.spend_rest("DP-SGD", recipe.sample_rate, recipe.steps),
        max_grad_norm=1.0,
        expected_batch_size=None,
        loss_reduction="sum",
    )
    codes = space.encode(records)
    for _ in range(recipe.steps):
        tick()
        batch = np.flatnonzero((noise.uniform(len(cells)) < recipe.sample_rate) & (cells >= 0))
        # An empty batch is one empty piece, and still takes its noisy step.
        pieces = np.array_split(batch, len(batch) // _ROWS_AT_ONCE + 1)
        for piece in pieces:
            draws = torch.from_numpy(noise.normal(len(piece), LATENT)).float()
            points = space.points(codes[torch.from_numpy(piece)]).nan_to_num()
            logits, divergence = model(points, torch.from_numpy(cells[piece]), draws)
            # torch warns of opacus's hooks on a layer whose input needs no gradient.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                (space.misfit(logits, points, records[piece]) + divergence).sum().backward()
            optimizer.signal_skip_step(piece is not pieces[-1])
            if optimizer.pre_step():  # It clips each piece, and adds the noise at the last.
                descent.step()
            optimizer.zero_grad()
    model.to_standard_module()
