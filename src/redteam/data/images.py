"""The one image reader: an npz, or a folder with a folder for each class."""

import math
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from redteam.core.errors import InputError, describe
from redteam.core.records import Pixels, Texts, spelt, texts
from redteam.data.files import LARGEST_FILE, check_archive

PIXELS = "x"
_PIXEL_NAMES = (PIXELS, "images")
_LABEL_NAMES = ("y", "labels", "label")
MOST_PIXELS = 80_000_000
"""Of one image file."""
# Pillow goes by the content, and would hand PostScript in a .png to an interpreter.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
# The last four are listed so that they are refused by name, and not passed over.
_SUFFIXES = set(
    ".png .jpg .jpeg .jfif .bmp .gif .tif .tiff .webp .avif .pgm .ppm .heic .heif .svg .dcm".split()
)
_TOO_LARGE = f"more than {LARGEST_FILE >> 30} GiB of pixels"


@dataclass(frozen=True)
class Images:
    pixels: Pixels
    """0 to 255, of the shape (images, height, width, 1 or 3)."""
    columns: dict[str, Texts]
    """The label of each image, then whatever else was asked for."""
    longest: int
    """The longest side of any image, before it was scaled."""


def is_images(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".npz"


def read_images(path: Path, names: Sequence[str], size: int | None = None) -> tuple[Images, Images | None]:
    """The images, and their test split if they come with one.

    `names` are the label's and those of further arrays. In a folder they are the levels of subfolders.
    With `size`, every image is scaled to a square of that side.
    """
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    try:
        return _folders(path, names, size) if path.is_dir() else _archive(path, names, size)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except Exception as error:
        raise InputError(f"{path.name} cannot be read: {describe(error)}") from error


def from_arrays(
    arrays: Mapping[str, Any], names: Sequence[str], size: int | None = None, suffix: str = ""
) -> Images:
    def array(*spellings: str) -> Any:
        known = {key.casefold(): key for key in arrays}
        if found := [known[key] for name in spellings if (key := (name + suffix).casefold()) in known]:
            try:
                return np.asarray(arrays[found[0]])
            except ValueError as error:
                if "pickle" not in str(error):
                    raise
                fix = "no pickle is loaded, so save it as numbers or with dtype=str"
                raise InputError(f"the array {found[0]!r} holds Python objects; {fix}") from None
        raise InputError(f"no array {spellings[0] + suffix!r}; found: {', '.join(arrays)}")

    pixels, columns = _pixels(array(*_PIXEL_NAMES)), {}
    for name in names:
        values = array(name, *_LABEL_NAMES * (name == names[0] and name in _LABEL_NAMES))
        if values.shape not in {(len(pixels),), (len(pixels), 1)}:
            fix = f"give one value for each of the {len(pixels):,} images"
            raise InputError(f"{name!r} has the shape {values.shape}; {fix}")
        cells = values.ravel()
        columns[name] = texts(
            ["" if math.isnan(v) else spelt(v) for v in cells.tolist()]
            if cells.dtype.kind == "f"
            else cells.astype(str)
        )
    return Images(resized(pixels, size, size) if size else pixels, columns, max(pixels.shape[1:3]))


def resized(pixels: Pixels, height: int, width: int) -> Pixels:
    if pixels.shape[1:3] == (height, width):
        return pixels
    if len(pixels) * height * width * pixels.shape[3] > LARGEST_FILE:
        raise InputError(f"{_TOO_LARGE} at this `size`")
    from PIL import Image

    planes = pixels[..., 0] if pixels.shape[3] == 1 else pixels
    scaled = [Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR) for plane in planes]
    return np.array(scaled, np.uint8).reshape(len(pixels), height, width, pixels.shape[3])


def _pixels(array: Any) -> Pixels:
    if array.ndim == 3:
        array = array[..., None]
    elif array.ndim == 4 and array.shape[1] in (1, 3) and array.shape[3] not in (1, 3):
        array = array.transpose(0, 2, 3, 1)
    if array.ndim != 4 or array.shape[3] not in (1, 3) or not array.size or array.dtype.kind not in "buif":
        fix = "give numbers of the shape (images, height, width), with or without 1 or 3 channels"
        raise InputError(f"the pixels have the shape {array.shape} and the type {array.dtype}; {fix}")
    low, high = float(array.min()), float(array.max())
    if array.dtype.kind in "bf" and low >= 0 and high <= 1:
        return np.ascontiguousarray(np.round(array * np.float32(255)), np.uint8)
    # A guess would be dangerous: copies at the wrong scale look like no training image at all.
    if not (low >= 0 and high <= 255 and high != 1) or (array.dtype.kind == "f" and (array % 1).any()):
        fix = "give whole numbers from 0 to 255, or floats from 0 to 1"
        raise InputError(f"the pixel scale is unclear: {array.dtype} from {low:g} to {high:g}; {fix}")
    return np.ascontiguousarray(array, np.uint8)


def _archive(path: Path, names: Sequence[str], size: int | None) -> tuple[Images, Images | None]:
    check_archive(path)
    with np.load(path, allow_pickle=False) as arrays:
        parts = {key.casefold().rpartition("_")[2] for key in arrays}
        train = from_arrays(arrays, names, size, "_train" * ("train" in parts))
        return train, from_arrays(arrays, names, size, "_test") if {"train", "test"} <= parts else None


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _folders(root: Path, names: Sequence[str], size: int | None) -> tuple[Images, Images | None]:
    inside = {path.name.casefold(): path for path in _visible(root) if path.is_dir()}
    if inside.keys() == {"train", "test"}:
        return _folder(inside["train"], names, size), _folder(inside["test"], names, size)
    return _folder(root, names, size), None


def _files(root: Path, names: Sequence[str]) -> dict[Path, tuple[str, ...]]:
    """Each image, and the names of the folders that it lies in."""
    layout = f"lay the images out as {'/'.join(name.upper() for name in names)}/image.png"
    folders = [root]
    for _ in names:
        for folder in folders:
            inside = _visible(folder)
            if stray := [path for path in inside if path.suffix.lower() in _SUFFIXES]:
                raise InputError(f"{stray[0].relative_to(root)} lies too high; {layout}")
            if not any(path.is_dir() for path in inside):
                raise InputError(f"the folder {folder.name} is empty; {layout}")
        folders = [path for folder in folders for path in _visible(folder) if path.is_dir()]
    found: dict[Path, tuple[str, ...]] = {}
    for folder in folders:
        if not (files := list(_images_under(folder))):
            raise InputError(f"the class {folder.relative_to(root)} has no image; fill it or remove it")
        # macOS stores a letter and its accent apart.
        labels = tuple(unicodedata.normalize("NFC", part) for part in folder.relative_to(root).parts)
        found |= dict.fromkeys(files, labels)
    return found


def _images_under(folder: Path) -> Iterator[Path]:
    """Hidden folders, such as Jupyter's checkpoints, hold copies."""
    for path in _visible(folder):
        if path.suffix.lower() in _SUFFIXES and path.is_file():
            yield path
        elif path.is_dir(follow_symlinks=False):
            yield from _images_under(path)


def _folder(root: Path, names: Sequence[str], size: int | None) -> Images:
    files, planes, longest = _files(root, names), list[Pixels](), 0
    for file in files:
        plane = _picture(file, root)
        longest = max(longest, *plane.shape[:2])
        planes.append(plane := resized(plane[None], size, size)[0] if size else plane)
        if plane.shape[:2] != planes[0].shape[:2]:
            sizes = ["{1}x{0}".format(*one.shape) for one in (plane, planes[0])]
            raise InputError(f"{file.relative_to(root)} is {sizes[0]} but others are {sizes[1]}; set `size`")
        if len(files) * plane.size > LARGEST_FILE:
            raise InputError(f"{_TOO_LARGE}; set a smaller `size`")
    shape = max(plane.shape for plane in planes)
    pixels = np.stack([np.broadcast_to(plane, shape) for plane in planes])
    return Images(pixels, dict(zip(names, texts(list(files.values())).T, strict=True)), longest)


def _picture(file: Path, root: Path) -> Pixels:
    from PIL import Image, ImageOps, UnidentifiedImageError

    name = file.relative_to(root)
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(file, formats=_FORMATS) as opened,
        ):
            if opened.width * opened.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I;16"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            elif image.mode in {"I", "F"}:
                raise InputError("its pixel scale is unclear; save it with 8 or 16 bits")
            image = image.convert("L" if image.mode in {"1", "L", "LA"} else "RGB")
            plane: Pixels = np.atleast_3d(np.asarray(image))
    except Image.DecompressionBombError:
        raise InputError(f"{name} has more than {MOST_PIXELS:,} pixels; scale it down") from None
    except UnidentifiedImageError:
        raise InputError(f"{name} is damaged, or in none of the formats {', '.join(_FORMATS)}") from None
    except Exception as error:
        raise InputError(f"{name} is damaged or unreadable: {describe(error)}") from error
    return plane
