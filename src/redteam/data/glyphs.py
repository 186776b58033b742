"""Generated images for a source model to learn from, which share no class with the drawn shapes."""

from itertools import combinations
from typing import Any

import numpy as np

_SIDE, _CLASSES, _STROKES = 28, 32, 4
_KNOTS = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)], float)


def drawn_glyphs(size: int, seed: int) -> list[dict[str, Any]]:
    """Grey images of 32 invented letters of four strokes."""
    lines, alphabet = np.array(list(combinations(_KNOTS, 2))), np.random.default_rng(0)
    letters = np.array([alphabet.choice(lines, _STROKES, replace=False) for _ in range(_CLASSES)])
    rng = np.random.default_rng(abs(seed))
    kinds = rng.integers(_CLASSES, size=size)
    down, across = (np.mgrid[:_SIDE, :_SIDE] - (_SIDE - 1) / 2).astype(np.float32)
    warp = (np.eye(2) + rng.normal(0, 0.1, (size, 1, 2, 2))) * rng.uniform(5, 8, (size, 1, 1, 1))
    ends = (letters[kinds] + rng.normal(0, 0.08, (size, _STROKES, 2, 2))) @ warp
    ends += rng.normal(0, 0.8, (size, 1, 1, 2))
    distance = np.full((size, _SIDE, _SIDE), np.inf, np.float32)
    for (x, y), (far_x, far_y) in ends.astype(np.float32).transpose(1, 2, 3, 0)[..., None, None]:
        run, rise = far_x - x, far_y - y
        along = np.clip(((across - x) * run + (down - y) * rise) / (run**2 + rise**2), 0, 1)
        distance = np.minimum(distance, np.hypot(across - x - along * run, down - y - along * rise))
    ink = np.clip(1.6 - distance, 0, 1) + rng.normal(0, 0.05, distance.shape)
    pixels = (np.clip(ink, 0, 1) * 255).astype(np.uint8)
    return [{"x": image, "glyph": f"glyph-{kind:02}"} for image, kind in zip(pixels, kinds, strict=True)]
