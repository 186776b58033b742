from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from redteam.core.records import Flags, Floats, Records, places, texts
from redteam.disclosure.games import Copied, CopyAttack, Lineup
from redteam.disclosure.identifiers import named

_RARELY = 0.005
_CALIBRATING = 4000
_TIE = 1e-6


class Copies(CopyAttack):
    """Find the training rows that the synthetic data repeats: exactly, nearly, or by a name of theirs."""

    ratio: Annotated[float, Field(gt=0, le=1)] = 0.33
    """A near copy lies at most this share of the way to the row's nearest real neighbour."""

    def guess(self, synthetic: Records, lineup: Lineup) -> Copied:
        candidates = lineup.candidates
        exact = places(texts(_marks(candidates)), _marks(synthetic)) >= 0
        fake, real = (lineup.distance.nearest(candidates, pool)[0] for pool in (synthetic, lineup.reference))
        near = exact | (fake < self.ratio * real)[:, 0] | _stand_out(synthetic, lineup)
        return Copied(exact, near, named(candidates, synthetic, lineup.reference))


def _marks(records: Records) -> list[str]:
    """An image is copied whatever label it is given."""
    if records.images is None:
        return records.marks()
    return replace(records, columns={records.label: texts([""] * len(records))}).marks()


def _stand_out(synthetic: Records, lineup: Lineup) -> Flags:
    """Nearer than almost any of the reference rows, which were not trained on, once disguises are ignored."""
    distance, reference = lineup.distance.loosened(), lineup.reference

    def readings(rows: Records, neighbour: int) -> Floats:
        """The distance itself finds a copy under noise, and its ratio one in a sparse region."""
        fake = distance.nearest(rows, synthetic)[0][:, 0] + _TIE
        return np.stack(
            [fake, fake / (distance.nearest(rows, reference, neighbour)[0][:, -1] + _TIE)], axis=1
        )

    # A reference row is its own nearest neighbour. Many of them can lie exactly on a synthetic row.
    least = np.quantile(readings(reference[:_CALIBRATING], 2), _RARELY / 2, axis=0, method="lower")
    return np.asarray((readings(lineup.candidates, 1) < least).any(axis=1))
