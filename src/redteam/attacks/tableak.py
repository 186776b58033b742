from pydantic import PositiveFloat, PositiveInt

from redteam.core.federated import Inversion, Observation, Reconstruction


class TabLeak(Inversion):
    """A baseline: match the gradient's direction with softmax-relaxed features, and pool several runs.

    After Vero et al. (ICML 2023), with a fractional adjacency among the unknowns. The number of nodes
    is estimated from the gradient's rank.
    """

    steps: PositiveInt = 160
    runs: PositiveInt = 2
    """Starts whose results are pooled."""
    learning_rate: PositiveFloat = 0.3

    def invert(self, seen: Observation, seed: int) -> Reconstruction:
        from redteam.inversion.matching import tableak

        return tableak(seen, self.seconds, seed, self.steps, self.runs, self.learning_rate)
