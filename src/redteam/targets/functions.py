"""Finding, fingerprinting and importing the user's `python/module:function`."""

import ast
import importlib
import importlib.util
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from redteam.core.copies import CODE, place
from redteam.core.errors import InputError, describe, suggest
from redteam.core.keys import SOURCE, content_digest

PREFIX = "python/"
_REFERENCE = re.compile(rf"{PREFIX}(\w+(?:\.\w+)*):(\w+)")


def name_of(given: str | Callable[..., Any]) -> str:
    """A scenario's text as it is, and a live object in the same form."""
    return given if isinstance(given, str) else PREFIX + getattr(given, "__name__", type(given).__name__)


class UserFunction:
    """Looked up beside the scenario, in the current folder, then among installed packages."""

    def __init__(self, reference: str, folder: Path) -> None:
        if not (match := _REFERENCE.fullmatch(reference)):
            raise InputError(f"write it as {PREFIX}module:function, such as {PREFIX}app:reply for app.py")
        self.module, self.name = match.groups()
        self._roots = [str(place(folder, CODE).resolve()), str(Path.cwd())]
        importlib.invalidate_caches()
        self._file = _find(self.module, [*self._roots, *sys.path]) or _installed(self.module)
        if self._file is None:
            raise InputError(f"no module {self.module!r} beside the scenario, in this folder or installed")
        self.sources = self._own_sources(self._file)
        self.fingerprint = content_digest({self._file, *self.sources.values()})

    def check(self) -> None:
        """Catch a misspelt name without importing, which might load weights."""
        if self._file is None or self._file.suffix != ".py":
            return
        source = self._file.read_bytes()
        if not re.search(rb"\b%b\b|import \*|__getattr__" % self.name.encode(), source):
            defined = [name.decode() for name in re.findall(rb"def (\w+)", source)]
            raise InputError(f"{self._file.name} has no {self.name!r}; {suggest(self.name, defined)}")

    def load(self) -> Callable[..., Any]:
        sys.path[:] = [*self._roots, *(entry for entry in sys.path if entry not in self._roots)]
        # A long-lived process may hold older code than the files that were just fingerprinted.
        mark = (self._file, self.fingerprint)
        for name, file in self.sources.items():
            if getattr(sys.modules.get(name), SOURCE, None) != mark:
                sys.modules.pop(name, None)
                with suppress(OSError):  # Bytecode is dated to the second, so it can outlive an edit.
                    Path(importlib.util.cache_from_source(file)).unlink()
        try:
            function = getattr(importlib.import_module(self.module), self.name)
        except (Exception, SystemExit) as error:
            raise InputError(f"importing {self.module}:{self.name} failed: {describe(error)}") from error
        for name in self.sources.keys() & sys.modules.keys():
            setattr(sys.modules[name], SOURCE, mark)
        if not callable(function):
            raise InputError(f"{self.module}:{self.name} is not a function")
        return function  # type: ignore[no-any-return]

    def _own_sources(self, file: Path) -> dict[str, Path]:
        """The module, and all that it imports from the user's folders or from its own package."""
        package = self.module.split(".")[0]
        home = str(file.parents[self.module.count(".") + (file.stem == "__init__")])
        sources: dict[str, Path] = {}
        waiting, seen = [self.module], set()
        while waiting:
            if (name := waiting.pop()) in seen or not name or name.split(".")[0] == "redteam":
                continue
            seen.add(name)
            waiting.append(name.rpartition(".")[0])
            found = _find(name, [home] if name.split(".")[0] == package else self._roots)
            if found and found.suffix == ".py":
                sources[name] = found
                waiting += _imports(found, name if found.stem == "__init__" else name.rpartition(".")[0])
        return sources


def _find(module: str, roots: Sequence[str]) -> Path | None:
    spec = None
    for part in module.split("."):
        if (spec := PathFinder.find_spec(part, roots)) is None:
            return None
        roots = list(spec.submodule_search_locations or ())
    return Path(spec.origin) if spec and spec.origin else None


def _installed(module: str) -> Path | None:
    """Editable installs are found by a hook of their own rather than on the path."""
    with suppress(ImportError, ValueError):
        if (spec := importlib.util.find_spec(module.split(".")[0])) and spec.has_location and spec.origin:
            origin = Path(spec.origin)
            return _find(module, [str(origin.parents[origin.stem == "__init__"])])
    return None


def _imports(file: Path, package: str) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes(), file.name)
    except SyntaxError as error:
        raise InputError(f"{file.name} is not valid Python: {error}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)
