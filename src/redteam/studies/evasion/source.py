"""Reading the images of a task, and splitting them into training and held-out ones."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from redteam.core import registry
from redteam.core.classifier import Domain, ImageSource, Labelled
from redteam.core.errors import InputError
from redteam.core.keys import digest
from redteam.core.numbers import by_amount
from redteam.core.records import Pixels, places
from redteam.core.settings import MOST_CASES
from redteam.data.coins import coins
from redteam.data.images import PIXELS, Images, from_arrays, is_images, read_images
from redteam.data.source import FEWEST

MOST_SLICES = 20
_MOST_CLASSES = 25_000
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}


class ImageData(ImageSource):
    cases: Annotated[int, Field(ge=1, le=MOST_CASES)] = 500
    """The most held-out images to attack, drawn at random; with room for it, four or more of each class."""


@dataclass
class Split:
    domain: Domain
    marks: list[str]
    """A hash of each held-out image. They are in random order, so the first few are a fair sample."""
    seen: set[str]
    """The hashes of all the images."""
    enlarged: bool
    """`size` is more than the longest side of any image."""
    notes: list[str] = field(default_factory=list)


def read_split(
    data: ImageSource, folder: Path, seed: int, default: str, learned: bool, share: float, cases: int = 0
) -> Split:
    """`learned`: its classes must be learned from it. `share` is held out unless the data says otherwise."""
    parts = _parts(data, folder, seed, default)
    pixels = _joined([part.pixels for part in parts])
    names = np.concatenate([next(iter(part.columns.values())) for part in parts])
    if blank := int((names == "").sum()):
        raise InputError(f"{blank:,} images have no label")
    classes = by_amount(distinct := set(names.tolist())) or sorted(distinct)
    if {name.casefold() for name in classes} <= _SPLITS:
        raise InputError(f"{' and '.join(classes)} would be its classes; name the splits train and test")
    if len(classes) > _MOST_CLASSES:
        raise InputError(f"{len(classes):,} classes are more than the limit of {_MOST_CLASSES:,}")
    labels, marks = places(names, classes), [hashlib.blake2b(x, digest_size=8).hexdigest() for x in pixels]
    # A coin follows from the pixels, so the copies of an image stay on one side.
    tosses, notes = coins(seed, marks), []
    if len(parts) == 1:
        trained = ~(held := tosses < (data.held_out or share))
    elif data.held_out:
        raise InputError("it has a test split of its own, so remove `held_out`")
    else:
        trained, known = np.arange(len(marks)) < len(parts[0].pixels), set(marks[: len(parts[0].pixels)])
        held = np.array([mark not in known for mark in marks])
        if repeated := int((~trained & ~held).sum()):
            notes.append(f"{repeated:,} test images are training images too, and are left out")
    if not held.any():
        raise InputError("; ".join([*notes, "no image is held out to be attacked"]))
    if learned and (lacking := _lacking(classes, labels[trained])):
        raise InputError(f"the class {lacking} has no training image; add some or remove the class")
    if lacking := _lacking(classes, labels[held]):
        notes.append(f"the class {lacking} has no held-out image, so nothing is known of it")
    order = np.flatnonzero(held)[np.argsort(tosses[held], kind="stable")]
    if len(classes) <= MOST_SLICES and cases >= 2 * FEWEST * len(classes):
        order = order[_with_every_class(labels[order], cases)]
    fingerprint = digest(classes, pixels.shape, marks, labels.tolist(), trained.tolist(), order.tolist())
    training, held_out = (Labelled(pixels[rows], labels[rows]) for rows in (trained, order))
    domain = Domain(classes, training, held_out, fingerprint)
    enlarged = (data.size or 0) > max(part.longest for part in parts)
    return Split(domain, [marks[i] for i in order], set(marks), enlarged, notes)


def _with_every_class(labels: np.ndarray, cases: int) -> np.ndarray:
    """The same order, but that a few images of each class are among the first `cases`."""
    needed = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        needed[np.flatnonzero(labels == label)[:FEWEST]] = True
    by_need = np.argsort(~needed, kind="stable")
    return np.concatenate([np.sort(part) for part in np.split(by_need, [cases])])


def _lacking(classes: list[str], labels: np.ndarray) -> str:
    names = [repr(classes[label]) for label in np.setdiff1d(np.arange(len(classes)), labels)]
    return "".join(names[:1]) + f" (like {len(names) - 1:,} more)" * (len(names) > 1)


def _parts(data: ImageSource, folder: Path, seed: int, default: str) -> list[Images]:
    """The images, and any test split."""
    if data.path and data.builtin:
        raise InputError("give `path` or `builtin`, not both")
    if data.path:
        if (path := folder / Path(data.path).expanduser()).exists() and not is_images(path):
            raise InputError(f"{path.name} is neither an npz nor a folder with a folder for each class")
        return [part for part in read_images(path, [data.label], data.size) if part]
    rows = registry.load("datasets", name := data.builtin or default)(data.rows, seed)
    if not isinstance(rows[0].get(PIXELS), np.ndarray):
        raise InputError(f"{name} holds no images; try drawn-shapes or drawn-glyphs")
    arrays = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    label = data.label if "label" in data.model_fields_set else list(arrays)[-1]
    return [from_arrays(arrays, [label], data.size)]


def _joined(parts: list[Pixels]) -> Pixels:
    if len(sizes := {"{2}x{1}".format(*part.shape) for part in parts}) > 1:
        raise InputError(f"its training and test images are {' and '.join(sorted(sizes))}; set `size`")
    shape = max(part.shape[1:] for part in parts)
    return np.ascontiguousarray(np.concatenate([np.broadcast_to(p, (len(p), *shape)) for p in parts]))
