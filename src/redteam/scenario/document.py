"""A scenario's YAML as plain values, with the line of each key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from redteam.core import registry
from redteam.core.errors import InputError, Key, Problem, suggest
from redteam.data.files import chunks, decoded

LARGEST_FILE = 256 * 1024
DEEPEST = 32
MOST_VALUES = 50_000
MOST_CHARACTERS = 10_000_000
_TOO_MANY = f"more than {MOST_VALUES:,} values once aliases are expanded"
_NUMBER_SIGN = re.compile(r" +#\d")
_CODE = re.compile(r"[+0]\d+")
"""A postcode or a phone number. As an integer it would lose its first character."""
_NO_BREAK = "a no-break space, as pasted from a web page, is not a space to YAML; type the line again"


@dataclass
class Document:
    values: dict[str, Any]
    folder: Path
    source: str = "scenario"
    lines: dict[Key, int] = field(default_factory=dict)
    overridden: list[Key] = field(default_factory=list)

    def locate(self, problem: Problem) -> Problem:
        key = problem.key
        if any(key[: len(path)] == path for path in self.overridden):
            return replace(problem, place="--set")
        line = next((self.lines[key[:n]] for n in range(len(key), 0, -1) if key[:n] in self.lines), None)
        return replace(problem, place=f"{self.source}:{line}" if line else self.source)

    def override(self, dotted: str, value: Any) -> None:
        """Set `a.b.0.c`. In a list, a plugin's name finds its entry: `defenses.censor.bits`."""
        path: list[str | int] = []
        self.values = _with(self.values, dotted.split("."), value, dotted, path)
        self.overridden.append(tuple(path))


def _with(node: Any, parts: list[str], value: Any, dotted: str, path: list[str | int]) -> Any:
    """A copy with the value set. Nothing is changed in place, since an alias or the caller may share it."""
    if not parts:
        return value
    part, *rest = parts
    if isinstance(node, list):
        names = [next(iter(entry), None) if isinstance(entry, dict) else entry for entry in node]
        if part.isdecimal() and int(part) < len(node):
            index = int(part)
        elif names.count(part) == 1:
            index, rest = names.index(part), parts
        else:
            raise InputError(f"--set {dotted}: the list has no single entry {part!r}; give an index from 0")
        path.append(index)
        return [*node[:index], _with(node[index], rest, value, dotted, path), *node[index + 1 :]]
    if node is None or node == part:
        node = {}
    if not isinstance(node, Mapping) or not part:
        raise InputError(f"--set {dotted}: there is no key {part!r} to set there")
    path.append(part)
    return {**node, part: _with(node.get(part), rest, value, dotted, path)}


def bundled_scenarios() -> dict[str, Path]:
    return {file.stem: file for file in sorted(registry.bundled("scenarios").glob("*.yaml"))}


def read(name: str | Path) -> Document:
    """A file, else the bundled scenario of that name."""
    path, bundled = Path(name).expanduser(), bundled_scenarios()
    folder = path.parent
    if not path.is_file():
        if (stem := str(name).removesuffix(".yaml")) not in bundled:
            nearby = [file.name for file in path.parent.glob("*.y*ml")] + [f"{stem}.yaml" for stem in bundled]
            raise InputError(
                f"there is no file or bundled scenario {str(name)!r}; {suggest(path.name, nearby)}"
            )
        # It names no file of its own, so any path is one that the user has set.
        path, folder = bundled[stem], Path.cwd()
    values, lines = parse(read_text(path, str(name)), str(name))
    if not isinstance(values, dict):
        raise InputError(f"{name} is not a scenario: it needs the keys `target` and `attacks`")
    return Document({"name": path.stem} | values, folder, str(name), lines)


def read_text(path: Path, name: str) -> str:
    text = decoded(b"".join(chunks(path, name, LARGEST_FILE, "put data in a table")), name)
    return re.sub(r"\r\n?", "\n", text)


def parse(text: str, source: str) -> tuple[Any, dict[Key, int]]:
    # The parser takes seconds over this many values, so the marks that part them are counted first.
    if text.count(",") + text.count("- ") + text.count("[") > MOST_VALUES:
        raise InputError(f"{source}: more than {MOST_VALUES:,} values; put data in a table")
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = DEEPEST + 1
    lines: dict[Key, int] = {}
    try:
        if (root := yaml.compose(text)) is None:
            return None, lines
        _Survey(text, source, lines).walk(root, ())
        return yaml.constructor.construct_document(root), lines
    except YAMLError as error:
        # The parser's own message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        cause = str(getattr(error, "problem", None) or getattr(error, "reason", "it cannot be parsed"))
        if isinstance(error, DuplicateKeyError):
            cause = cause.partition(" with value")[0]
        elif "max_depth" in cause or "nesting" in cause:
            cause = f"nested more than {DEEPEST} deep"
        elif r"'\t'" in cause:
            cause = "indent with spaces, not tabs"
        elif pasted := re.search(r"^[ -]*(\w+:)?\xa0", text, re.MULTILINE):
            raise InputError(f"{source}:{text.count('\n', 0, pasted.start()) + 1}: {_NO_BREAK}") from None
        elif "'`'" in cause:
            cause = "remove the ``` lines around it, or quote a text that starts with `"
        raise InputError(f"{source}{f':{mark.line + 1}' if mark else ''}: not valid YAML: {cause}") from None
    except ValueError, TypeError:
        raise InputError(
            f"{source}: a value looks like a date or a number but is not one; quote it"
        ) from None


@dataclass
class _Survey:
    """Walks the document with aliases expanded, so that a bomb or a cycle meets a limit."""

    text: str
    source: str
    lines: dict[Key, int]
    characters: int = 0

    def walk(self, node: Node, key: Key) -> None:
        if len(key) > DEEPEST or len(self.lines) > MOST_VALUES:
            raise self._refusal(node, f"nested more than {DEEPEST} deep, or {_TOO_MANY}")
        children: list[tuple[str | int, Node, Node]] = []
        if isinstance(node, MappingNode):
            for name, value in node.value:
                if not isinstance(name.value, str):
                    raise self._refusal(name, "a key must be a word; quote text with braces")
                self._read(name)
                children.append((name.value, name, value))
        elif isinstance(node, SequenceNode):
            children = [(index, item, item) for index, item in enumerate(node.value)]
        else:
            self._read(node)
        for part, start, child in children:
            # Repeated keys must count towards the limit too.
            place = (*key, part) if (*key, part) not in self.lines else (*key, part, len(self.lines))
            self.lines[place] = start.start_mark.line + 1
            self.walk(child, (*key, part))

    def _read(self, node: Node) -> None:
        self.characters += len(node.value)
        if self.characters > MOST_CHARACTERS:
            raise self._refusal(node, f"more than {MOST_CHARACTERS:,} characters once aliases are expanded")
        if _CODE.fullmatch(node.value) and str(node.tag).endswith(":int"):
            node.tag = "tag:yaml.org,2002:str"
        elif getattr(node, "style", None) or not str(node.tag).endswith(":str"):
            return
        if _NUMBER_SIGN.match(self.text, node.end_mark.index):
            fix = "quote the text, or put a space after the # of a comment"
            raise self._refusal(
                node, f"the # before a digit would start a comment and cut the text off; {fix}"
            )
        if re.match(r"\w+:\xa0", node.value):
            raise self._refusal(node, _NO_BREAK)

    def _refusal(self, node: Node, cause: str) -> InputError:
        return InputError(f"{self.source}:{node.start_mark.line + 1}: {cause}")
