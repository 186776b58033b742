"""Generated images for a source model to learn from, which share no class with the drawn shapes."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from redteam.data.invented import inked

_SIDE, _CLASSES, _STROKES = 28, 32, 4
_KNOTS = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)], float)


def drawn_glyphs(size: int, seed: int) -> list[dict[str, Any]]:
    """Grey images of 32 invented letters of four strokes."""
    lines, alphabet = np.array(list(combinations(_KNOTS, 2))), np.random.default_rng(0)
    letters = np.array([alphabet.choice(lines, _STROKES, replace=False) for _ in range(_CLASSES)])
    rng = np.random.default_rng(abs(seed))
    kinds = rng.integers(_CLASSES, size=size)
    warp = (np.eye(2) + rng.normal(0, 0.1, (size, 1, 2, 2))) * rng.uniform(5, 8, (size, 1, 1, 1))
    ends = (letters[kinds] + rng.normal(0, 0.08, (size, _STROKES, 2, 2))) @ warp
    ends += rng.normal(0, 0.8, (size, 1, 1, 2))
    pixels = inked(size, lambda rows: _distances(ends[rows].astype(np.float32)), rng)
    return [{"x": image, "glyph": f"glyph-{kind:02}"} for image, kind in zip(pixels, kinds, strict=True)]


def _distances(ends: NDArray[np.float32]) -> NDArray[np.float32]:
    """How far each pixel lies from the nearest stroke. `np.hypot` would take several times as long."""
    down, across = (np.mgrid[:_SIDE, :_SIDE].reshape(2, -1) - (_SIDE - 1) / 2).astype(np.float32)
    squares = np.full((len(ends), _SIDE**2), np.inf)
    for (x, y), (far_x, far_y) in ends.transpose(1, 2, 3, 0)[..., None]:
        run, rise, right, below = far_x - x, far_y - y, across - x, down - y
        along = np.clip((right * run + below * rise) / (run**2 + rise**2), 0, 1)
        gaps = np.square(right - along * run, dtype=float) + np.square(below - along * rise, dtype=float)
        np.minimum(squares, gaps, out=squares)
    return np.array(np.sqrt(squares), np.float32).reshape(-1, _SIDE, _SIDE)
