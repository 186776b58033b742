"""The randomness that a guarantee rests on. No seed reaches it."""

import math
import os

import numpy as np
from scipy.special import ndtri

from redteam.core.records import Floats

entropy = os.urandom
_SUMMANDS = 4


def uniform(size: int) -> Floats:
    """Strictly between 0 and 1."""
    bits = np.frombuffer(entropy(8 * size), np.uint64) >> np.uint64(12)
    return (bits + 0.5) / 2.0**52


def normal(*shape: int) -> Floats:
    """A sum of draws, since one leaves gaps among the floats that give its input away (Holohan and
    Braghin, 2021)."""
    draws: Floats = ndtri(uniform(_SUMMANDS * math.prod(shape))).reshape(_SUMMANDS, *shape)
    return np.asarray(draws.sum(axis=0) / math.sqrt(_SUMMANDS))
