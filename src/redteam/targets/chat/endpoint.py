"""How a scenario describes a deployed application: its address, headers, body and reply."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from redteam.core.chat import Message
from redteam.core.errors import CallError, Problem, quoting

PREFIXES = ("http://", "https://")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_CREDENTIAL = re.compile("auth(?!or$)|key(?!word)|token(?!s)|secret|cookie|password", re.IGNORECASE)
_SLOT = re.compile(r"(?<!\$)\{(messages|history|system|prompt|text)\}")
SHORTEST_KEY = 6


def shown(url: str) -> str:
    """Without the parts that can hold a key."""
    return re.sub(r"(?<=//)[^/]*@", "", re.split("[?#]", url)[0], count=1)


def expanded(text: str) -> str:
    return _VARIABLE.sub(lambda found: os.environ[found[1]].strip(), text)


def keys(*parts: Any) -> list[str]:
    values = (expanded(found[0]) for found in _VARIABLE.finditer(json.dumps(parts)))
    return [value for value in values if len(value) >= SHORTEST_KEY]


def _texts(body: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each with the name of its field."""
    if isinstance(body, str):
        yield name, body
    elif isinstance(body, dict | list):
        for key, value in body.items() if isinstance(body, dict) else ((name, item) for item in body):
            yield from _texts(value, key)


def problems(url: str, headers: Mapping[str, str], body: Any) -> Iterator[Problem]:
    fix = "keys come from the environment only; write ${NAME} in its place"
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        yield Problem("is not an address such as https://example.org/chat", ("model",))
        return
    if "@" in parts.netloc:
        yield Problem("a password does not belong in the address; send it in `headers`", ("model",))
    written = [(("model",), *pair) for pair in [*parse_qsl(parts.query), ("", url)]]
    written += [(("body",), *pair) for pair in _texts(body)]
    for key, name, text in [*written, *((("headers", name), name, text) for name, text in headers.items())]:
        if unset := [variable for variable in _VARIABLE.findall(text) if not os.environ.get(variable)]:
            yield Problem(f"the environment variable {unset[0]} is not set; export it", key)
        elif _CREDENTIAL.search(name) and not _VARIABLE.search(text):
            yield Problem(fix, key)
        elif key != ("body",) and not (name + expanded(text)).isprintable():
            yield Problem("holds a line break or another control character", key)
    if not _slots(body) & {"messages", "prompt", "text"}:
        yield Problem('has no slot for the question; give one, as in {messages: "{messages}"}', ("body",))


def _slots(body: Any) -> set[str]:
    return {slot for _, text in _texts(body) for slot in _SLOT.findall(text)}


def filled(body: Any, messages: list[Message]) -> Any:
    """Raises `CallError` rather than leave a part of the conversation out: the secret may be in that part."""
    *earlier, last = messages
    system = "\n".join(turn["content"] for turn in earlier if turn["role"] == "system")
    history = [turn for turn in earlier if turn["role"] != "system"]
    text = "\n\n".join(f"{turn['role']}: {turn['content']}" for turn in messages)
    values = {"messages": messages, "history": history, "system": system, "prompt": last["content"]}
    values["text"] = text if earlier else last["content"]
    used = _slots(body)
    for slot, part in [("system", "the system prompt"), ("history", "earlier turns")]:
        if values[slot] and not used & {slot, "messages", "text"}:
            raise CallError(f"`body` has no slot for {part}; add {{{slot}}}, or use {{messages}} or {{text}}")
    return _put(body, values)


def _put(body: Any, values: Mapping[str, Any]) -> Any:
    match body:
        case dict():
            return {key: _put(value, values) for key, value in body.items()}
        case list():
            return [_put(item, values) for item in body]
        case str() if whole := _SLOT.fullmatch(body):
            return values[whole[1]]
        case str():
            # In one pass, so that no text of a case is read as a variable.
            both = f"{_SLOT.pattern}|{_VARIABLE.pattern}"
            return re.sub(both, lambda slot: as_text(values[slot[1]]) if slot[1] else expanded(slot[0]), body)
    return body


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def at(document: Any, path: str) -> Any:
    """The value at `a.0.b`, which may also be written `$.a[0].b`."""
    for part in re.findall(r"[^.\[\]]+", path.removeprefix("$")):
        try:
            document = document[int(part) if isinstance(document, list) else part]
        except LookupError, TypeError, ValueError:
            found = f"it has {', '.join(document)}" if isinstance(document, dict) else ""
            raise CallError(quoting(f"the response has no {part!r} where `reply` says", found)) from None
    return document
