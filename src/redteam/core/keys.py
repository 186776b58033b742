"""Content hashes, and seeds that follow from identity rather than from scheduling."""

import hashlib
import json
import secrets
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

SOURCE = "__redteam_source__"
"""On a module that a scenario names: its file, and a hash of it and of the user's modules that it imports."""
_as_json = json.JSONEncoder(sort_keys=True).encode


def digest(*parts: object) -> str:
    """A stable hash of JSON values."""
    return hashlib.blake2b(_as_json(parts).encode(), digest_size=16).hexdigest()


def seed_of(*parts: object) -> int:
    return int(digest(*parts)[:15], 16)


def identified[Row](rows: Iterable[Row], content: Callable[[Row], object]) -> Iterator[tuple[str, Row]]:
    """Each row under an id that follows from its content, whatever its place in the file."""
    seen: Counter[str] = Counter()
    for row in rows:
        name = digest(content(row))[:12]
        seen[name] += 1
        yield f"{name}-{seen[name]}", row


def file_digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "blake2b").hexdigest()


def content_digest(files: Iterable[Path]) -> str:
    return digest([file_digest(file) for file in sorted(files)])


def code_of(plugin: object) -> str:
    """A hash of the package that defines a plugin. One with no file, as in a notebook, is never reused."""
    package = type(plugin).__module__.partition(".")[0]
    if package == "redteam":
        return ""
    module = sys.modules.get(package)
    files = [file for folder in getattr(module, "__path__", ()) for file in Path(folder).rglob("*.py")]
    if not files and Path(getattr(module, "__file__", None) or "").is_file():
        files = [Path(str(module and module.__file__))]
    imported = getattr(module, SOURCE, (None, ""))[1]
    return digest(content_digest(files), imported) if files else secrets.token_hex()
