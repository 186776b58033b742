from typing import Annotated

from pydantic import Field

from redteam.core.generator import Recipe
from redteam.synthesis.private import PrivateTrainer


class DpAutoencoder(PrivateTrainer):
    """Train the generator as the decoder of a variational autoencoder, with opacus's DP-SGD.

    After Abadi et al. (CCS 2016), with Poisson sampling. The groups keep their shares, learned privately.
    """

    steps: Annotated[int, Field(ge=1, le=100_000)] = Recipe.steps
    sample_rate: Annotated[float, Field(ge=1e-5, le=1)] = Recipe.sample_rate
    """Each row's chance of being in a batch."""

    def recipe(self) -> Recipe:
        return Recipe("dp-sgd", self.epsilon, self.delta, steps=self.steps, sample_rate=self.sample_rate)
