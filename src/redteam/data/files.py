"""A user's file as bytes or as text, up to a limit. Every reader starts here."""

import gzip
import mmap
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from redteam.core.errors import InputError, describe

LARGEST_FILE = 2**30
SAMPLE = "audit a sample of it"
_CHUNK = 2**17
"""Arrays of this size stay in the processor's cache."""
_TRIAL = 2**26
_GZIP_HEADER = re.compile(rb"\x1f\x8b\x08[\x00-\x1f].{4}[\x00\x02\x04][\x00-\x14\xff]", re.DOTALL)
_GZIP_START = 4096


def too_large(most: int, fix: str) -> str:
    unit = min((most.bit_length() - 1) // 10, 3)
    return f"larger than {most >> 10 * unit} {('bytes', 'KiB', 'MiB', 'GiB')[unit]}; {fix}"


def is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def chunks(path: Path, name: str, most: int, fix: str) -> Iterator[bytes]:
    """The content, unzipped. It is counted as it comes, since a pipe or a gzip file shows no size."""
    total, stated = 0, None
    try:
        size = path.stat().st_size
        with open(path, "rb") as raw, gzip.open(raw) if is_zipped(path) else raw as file:
            while chunk := file.read(_CHUNK):
                total += len(chunk)
                exceeds = max(size, total) > most
                # Unzipping a whole GiB takes seconds.
                if total % _TRIAL == 0 and is_zipped(path) and not exceeds:
                    stated = stated or _stated_sizes(path)
                    exceeds = _will_exceed(stated, size * total / raw.tell(), most)
                if exceeds:
                    raise InputError(f"{name} is {too_large(most, fix)}")
                yield chunk
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or describe(error)
        raise InputError(f"{name} cannot be read: {cause}") from None


def _stated_sizes(path: Path) -> list[int]:
    """Each part of a gzip file ends in its size, modulo 4 GiB. The parts are found by their headers."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        starts = [found.start() for found in _GZIP_HEADER.finditer(data, 1)]
        ends = [start for start in starts if _unzips(data[start : start + _GZIP_START])]
        return [int.from_bytes(data[end - 4 : end], "little") for end in [*ends, len(data)]]


def _unzips(start: bytes) -> bool:
    """Packed data can look like a header by chance, but then what follows is not a stream."""
    stream = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        return bool(stream.decompress(start, _GZIP_START)) or stream.eof
    except zlib.error:
        return False


def _will_exceed(stated: list[int], likely: float, most: int) -> bool:
    """`likely` goes by how well the start was packed. A file that was cut short ends in no true size."""
    return sum(stated[:-1]) > most or likely > most * (0.5 if sum(stated) > most else 2)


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
