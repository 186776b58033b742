from typing import Any, Literal

from redteam.core.generator import Recipe
from redteam.core.plugins import Study
from redteam.core.results import Claim
from redteam.synthesis.private import PrivateTrainer


class Oversample(PrivateTrainer):
    """Duplicate the rare groups' rows, then run a private trainer: the naive way, which breaks its promise.

    The noise is set for `epsilon` as if each row stood once. The results give that as `claimed_epsilon`,
    and what really holds for a row of the rarest group as `epsilon`.
    """

    trainer: Literal["dp-only", "dp-sgd"] = "dp-only"

    def recipe(self) -> Recipe:
        trainer: Literal["teachers", "dp-sgd"] = "dp-sgd" if self.trainer == "dp-sgd" else "teachers"
        return Recipe(trainer, self.epsilon, self.delta, oversample=True)

    def claims(self, study: Study[Any]) -> list[Claim]:
        """Its `epsilon` is known to be false, so no report may call it uncontradicted."""
        return []
