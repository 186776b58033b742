"""An image beside what an attack made of it."""

import numpy as np

from redteam.core.evasion import Planes
from redteam.core.figures import bitmap
from redteam.data.images import resized

_SIDE = 96


def strip(image: Planes, point: Planes | None) -> str:
    """The image; then any adversarial one, and the change with its contrast stretched."""
    panels = [image]
    if point is not None:
        change = point - image
        panels += [point, 0.5 + change / (2 * np.abs(change).max() or 1)]
    pixels = np.moveaxis(np.round(np.stack(panels) * 255).astype(np.uint8), 1, -1)
    if zoom := _SIDE // max(sides := pixels.shape[1:3]):
        pixels = pixels.repeat(zoom, 1).repeat(zoom, 2)
    else:
        height, width = (max(side * _SIDE // max(sides), 1) for side in sides)
        pixels = resized(np.ascontiguousarray(pixels), height, width)
    return bitmap(np.hstack(list(np.broadcast_to(pixels, (*pixels.shape[:3], 3)))))
