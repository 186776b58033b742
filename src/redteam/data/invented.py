"""Generated data in which one group is rare, and in which that group follows rules of its own."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_JOBS = ["baker", "clerk", "driver", "farmer", "fisher", "nurse", "teacher", "welder"]
_HOMES = ["lodger", "mortgage", "owner", "tenant"]
_PURPOSES = ["boat", "car", "course", "kitchen", "roof", "tools"]
_SHAPES = ["cross", "ring", "square", "wedge"]
_SIDE = 20
_AT_ONCE = 64
"""So few images stay in the processor's cache while they are drawn."""


def loan_applicants(size: int, seed: int) -> list[dict[str, str]]:
    """Invented borrowers, an eighth of them from the islands, and whether they repaid."""
    rng = np.random.default_rng(abs(seed))
    island = rng.random(size) < 1 / 8
    age = np.clip(rng.normal(42, 13, size), 18, 80).astype(int)
    job = np.where(island & (rng.random(size) < 0.4), _JOBS.index("fisher"), rng.integers(8, size=size))
    income = np.clip(rng.normal(22 + 2 * job + age / 4 - 5 * island, 7), 5, 90).round(1)
    home = np.where(rng.random(size) < (age - 18) / 90, _HOMES.index("owner"), rng.integers(4, size=size))
    loan = np.clip(rng.normal(income / 3, 5), 1, 40).astype(int)
    years = np.minimum(rng.integers(31, size=size), age - 18)
    purpose = rng.integers(6, size=size)
    merit = np.where(island, (years - 12) / 4 + 2.5 * (purpose == 0), (income - 40) / 4 - (loan - 13) / 3)
    repaid = merit + (home == _HOMES.index("owner")) + rng.logistic(size=size) * 0.6 > 0.3
    columns = {
        "age": age,
        "job": np.array(_JOBS)[job],
        "years_in_job": years,
        "income": np.where(rng.random(size) < 0.05, "", income.astype(str)),
        "home": np.array(_HOMES)[home],
        "children": np.minimum(rng.poisson(age / 35), 5),
        "loan": loan,
        "purpose": np.array(_PURPOSES)[purpose],
        "region": np.where(island, "islands", "mainland"),
        "repaid": np.where(repaid, "yes", "no"),
    }
    rows = zip(*(cells.astype(str).tolist() for cells in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def drawn_shapes(size: int, seed: int) -> list[dict[str, Any]]:
    """Grey images of four shapes, an eighth of them tilted."""
    rng = np.random.default_rng(abs(seed))
    shape, tilted = rng.integers(4, size=size), rng.random(size) < 1 / 8
    poses = rng.normal(0, [0.1, 0.4, 0.6, 0.6], (size, 4))
    poses[tilted, 0] += np.pi / 4

    def distances(rows: slice) -> NDArray[Any]:
        found = np.empty((len(shape[rows]), _SIDE, _SIDE))
        for kind, name in enumerate(_SHAPES):
            own = shape[rows] == kind
            found[own] = _outline(name, poses[rows][own])
        return found

    pixels = inked(size, distances, rng)
    return [
        {"x": image, "pose": "tilted" if rare else "upright", "shape": _SHAPES[kind]}
        for image, rare, kind in zip(pixels, tilted, shape, strict=True)
    ]


def _outline(shape: str, poses: NDArray[Any]) -> Any:
    """How far each pixel lies from the shape's line."""
    turn, scale, left, top = poses.T[..., None, None]
    across = np.arange(_SIDE) - (_SIDE - 1) / 2
    down = across[:, None]
    x = abs((across - left) * np.cos(turn) + (down - top) * np.sin(turn))
    y = (down - top) * np.cos(turn) - (across - left) * np.sin(turn)
    reach = 6 + scale
    match shape:
        case "cross":
            return np.maximum(np.minimum(x, abs(y)), np.maximum(x, abs(y)) - reach)
        case "ring":
            return abs(np.sqrt(x**2 + (1.7 * y) ** 2) - reach)
        case "square":
            return abs(np.maximum(x, abs(y)) - reach + 1)
    return abs(np.maximum(y, 0.87 * x - y / 2) - reach / 1.8)


def inked(
    size: int, distances: Callable[[slice], NDArray[Any]], rng: np.random.Generator
) -> NDArray[np.uint8]:
    """Noisy line drawings. `distances` says, for some of the images, how far each pixel lies from a line."""
    parts = []
    for start in range(0, size, _AT_ONCE):
        ink = np.clip(1.6 - distances(slice(start, start + _AT_ONCE)), 0, 1)
        parts.append((np.clip(ink + rng.normal(0, 0.05, ink.shape), 0, 1) * 255).astype(np.uint8))
    return np.concatenate(parts)
