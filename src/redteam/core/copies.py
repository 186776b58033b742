"""Where a scenario's files are. A worker on another machine reads copies, known by their originals."""

from dataclasses import dataclass
from pathlib import Path

type Stamp = tuple[int, int, int]

CODE = "."
"""The name of the folder that holds the user's modules."""


@dataclass(frozen=True)
class Copy:
    path: Path
    original: Path | None
    """None for a model on the hub."""


# Both stay empty except in a worker's process, which serves a single run.
by_name: dict[str, Copy] = {}
stamps: dict[Path, Stamp] = {}


def place(folder: Path, name: str) -> Path:
    """Of a file that a scenario in `folder` names."""
    return by_name[name].path if name in by_name else folder / Path(name).expanduser()


def stamp(file: Path) -> Stamp:
    """The change time is the file system's own: no write, copy or restored backup keeps it."""
    found = file.stat()
    return stamps.get(file) or (found.st_size, found.st_mtime_ns, found.st_ctime_ns)
