"""A transformers image classifier, with its image processor redone in a form that has gradients."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from redteam.core.errors import InputError, describe
from redteam.core.evasion import scaled
from redteam.vision.source import Frame

_RAMP = 256
_MOST_ERROR = 0.02
"""The mean difference from the processor on a smooth image, for pixels from 0 to 1."""


def load_network(folder: Path) -> torch.nn.Module:
    from transformers import AutoModelForImageClassification

    from redteam.targets.chat.local.loading import load_model

    try:
        network: torch.nn.Module = load_model(folder, "float32", "cpu", AutoModelForImageClassification)
    except Exception as error:
        raise InputError(f"it is no image classifier that can be loaded: {_brief(error)}") from error
    return network


def load_frame(folder: Path, channels: int, size: int | None) -> Frame:
    """Processors differ in their keys, so each is measured by what it does to a few images."""
    from transformers import AutoImageProcessor

    try:
        processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:
        raise InputError(f"its image processor cannot be loaded: {_brief(error)}") from error

    def processed(pixels: Any) -> Any:
        image = Image.fromarray(np.round(pixels).astype(np.uint8)).convert("L" if channels == 1 else "RGB")
        return np.asarray(processor(images=image, return_tensors="pt")["pixel_values"][0], np.float64)

    flat = np.ones((_RAMP, _RAMP, 3))
    offset, white, red = (processed(flat * colour).mean((1, 2)) for colour in (0, 255, [255, 0, 0]))
    gain = white - offset

    def seen(pixels: Any) -> Any:
        return (processed(pixels) - offset[:, None, None]) / gain[:, None, None]

    ramp = seen(flat * np.arange(_RAMP)[:, None])[0]
    height, width = ramp.shape
    inner = ramp[height // 2, width // 8 : -width // 8]
    share = np.polyfit(np.arange(len(inner)), inner, 1)[0] * width * 255 / _RAMP
    backwards = bool(((red - offset) / gain).argmax())
    frame = Frame(len(gain), height, width, tuple(gain.tolist()), tuple(offset.tolist()), backwards)
    frame = replace(frame, zoom=max(float(1 / share), 1), bicubic=getattr(processor, "resample", 0) == 3)
    frame = _closest(frame, seen)
    return replace(frame, height=size, width=size) if size else frame


def _closest(frame: Frame, seen: Any) -> Frame:
    down, across = np.mgrid[:_RAMP, : _RAMP * 3 // 2]
    waves = np.round(127.5 + 127 * np.sin(np.stack([across / 20, down / 20, (across + down) / 30], -1)))
    expected, image = seen(waves), torch.as_tensor(scaled(waves.astype(np.uint8)))[None]
    errors = {}
    for option in (replace(frame, keeps_aspect=keeps) for keeps in (False, True)):
        found = option.fitted(image)[0].numpy()[:: -1 if frame.reversed else 1]
        errors[option] = np.abs(found - expected).mean() if found.shape == expected.shape else 1
    if min(errors.values()) > _MOST_ERROR:
        raise InputError(
            "its image processor does more than resize, crop and normalise; wrap the model and its"
            " preprocessing in a module of your own"
        )
    return min(errors, key=errors.__getitem__)


def _brief(error: Exception) -> str:
    return " ".join(describe(error).split())[:300]
