import numpy as np

from redteam.core.records import Floats, Records
from redteam.disclosure.games import Lineup, MembershipAttack

_NEIGHBOURS = 3
_FLOOR = 1e-3


class RecordMembership(MembershipAttack):
    """Tell the rows that a generator was trained on from others, by its synthetic data.

    `nearest` is the distance to the nearest synthetic record. `density` is the ratio of the synthetic
    density to the real one, after DOMIAS (van Breugel et al., AISTATS 2023), with both estimated from
    nearest neighbours.
    """

    def methods(self) -> list[str]:
        return ["nearest", "density"]

    def guess(self, synthetic: Records, lineup: Lineup) -> dict[str, Floats]:
        fake, real = (
            lineup.distance.nearest(lineup.candidates, pool, _NEIGHBOURS)[0]
            for pool in (synthetic, lineup.reference)
        )
        density = np.log(real + _FLOOR).mean(axis=1) - np.log(fake + _FLOOR).mean(axis=1)
        return {"nearest": -fake[:, 0], "density": density}
