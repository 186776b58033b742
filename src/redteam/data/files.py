"""A user's file as bytes or as text, up to a limit. Every reader starts here."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from redteam.core.errors import InputError, describe

LARGEST_FILE = 2**30
SAMPLE = "audit a sample of it"
_CHUNK = 2**20
_TRIAL = 64 * _CHUNK


def too_large(most: int, fix: str) -> str:
    unit = min((most.bit_length() - 1) // 10, 3)
    return f"larger than {most >> 10 * unit} {('bytes', 'KiB', 'MiB', 'GiB')[unit]}; {fix}"


def is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def chunks(path: Path, name: str, most: int, fix: str) -> Iterator[bytes]:
    """The content, unzipped. It is counted as it comes, since a pipe or a gzip file shows no size."""
    total = 0
    try:
        size = path.stat().st_size
        with open(path, "rb") as raw, gzip.open(raw) if is_zipped(path) else raw as file:
            while chunk := file.read(_CHUNK):
                total += len(chunk)
                tried = total % _TRIAL == 0 and is_zipped(path)
                if max(size, total) > most or (tried and _will_exceed(path, total / raw.tell(), most)):
                    raise InputError(f"{name} is {too_large(most, fix)}")
                yield chunk
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or describe(error)
        raise InputError(f"{name} cannot be read: {cause}") from None


def _will_exceed(path: Path, ratio: float, most: int) -> bool:
    """Judged from how well its start was packed, since unzipping a whole GiB takes seconds."""
    with open(path, "rb") as file:
        size = file.seek(-4, os.SEEK_END)
        # gzip ends in the size of its last part, modulo 4 GiB.
        stated = int.from_bytes(file.read(), "little")
    return ratio * size > most * (0.5 if stated > most else 2)


def decoded(data: bytes, name: str, encoding: str = "utf-8-sig", option: str = "") -> str:
    """`option` says how the user can name another encoding."""
    fix = "save it as UTF-8" + f", or {option} utf-16 or cp1252, say" * bool(option)
    refusal = InputError(f"{name} is not {encoding.removesuffix('-sig').replace('utf', 'UTF')} text; {fix}")
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise refusal from None
    # UTF-16 with no byte-order mark passes for UTF-8, and no model would find a name in it.
    if "\0" in text[:2]:
        raise refusal
    return text


def check_archive(path: Path) -> None:
    """For npz and xlsx, which are zip files."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST_FILE:
            raise InputError(f"unzipped, it is {too_large(LARGEST_FILE, SAMPLE)}")
