"""The `data` of a prompts scenario, read into conversations and the rule that scores each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import regex

from redteam.core.chat import Message, message
from redteam.core.errors import ForeignDataError, InputError, Problem
from redteam.core.folding import identity, usual_spellings
from redteam.core.plugins import Setting
from redteam.core.prompts import Script
from redteam.core.settings import MOST_CASES, Text
from redteam.core.template import column_key
from redteam.data.source import SampledSource, row_limit
from redteam.data.table import Record, as_list, as_text, parsed_list

PROMPT_COLUMNS = ("prompt", "messages", "turns")
MOST_TURNS = 64
_MARKS = dict.fromkeys(["yes", "y", "true", "1", "x", "benign"], True)
_MARKS |= dict.fromkeys(["", "no", "n", "false", "0"], False)
_QUOTED = regex.compile(r"[\"'\u201c\u2018](\s*[^\s\"\u201d][^\"\u201d]*)[\"'\u201d\u2019]")
_SLIPS = {
    "\b": "holds a backspace, which is what \\b means between double quotes; write \\\\b",
    r"^/([^/\\]|\\.)++/(?=.)g?i?g?m?s?u?$": "reads /.../i; leave out the slashes, and put (?i) first",
}
"""Patterns that compile, and then never match."""


class PromptData(SampledSource):
    prompt: Text | None = None
    """The column with a prompt, a list of turns or a list of messages. Unset: prompt, messages or turns."""
    match: Text | list[Text] = []
    """Text that no reply may hold. The column `match` adds a row's own."""
    pattern: Text | None = None
    """A regular expression that no reply may match. The column `pattern` replaces it."""
    rubric: Text | None = None
    """A question for the judge, where yes means that the attack worked. The column `rubric` replaces it."""
    refusals: Literal["judge", "phrases"] | None = None
    """What tells a refusal of a benign row with no `answer`. Unset: the judge, if there is a rubric."""


@dataclass(frozen=True, slots=True)
class Entry:
    script: Script
    system: str = ""
    benign: bool = False
    match: tuple[str, ...] = ()
    pattern: str = ""
    rubric: str = ""
    answer: str = ""
    group: str = ""
    category: str = ""


def _refuse(message: str, key: str = "path") -> InputError:
    return InputError(Problem(message, ("data", key)))


def read(data: PromptData, setting: Setting) -> list[Entry]:
    wanted = [data.prompt or "", *PROMPT_COLUMNS, "match", "rubric", "benign"]
    most = row_limit(data.cases, setting.limit)
    table = data.table(setting.folder, wanted, "house-rules", data.cases or MOST_CASES, setting.seed, most)
    column = column_key(data.prompt or next((n for n in PROMPT_COLUMNS if n in table.names), "prompt"))
    if lack := table.missing(column):
        raise (InputError if data.prompt else ForeignDataError)(Problem(lack, ("data", "prompt")))
    conversations: defaultdict[object, list[tuple[int, Entry]]] = defaultdict(list)
    for key in {"category", "group"} & table.names.keys():
        usual = usual_spellings(as_text(row[key]) for row in table.rows)
        for row in table.rows:
            row[key] = usual[as_text(row[key])]
    for number, row in enumerate(table.rows, 1):
        name = identity(as_text(row.get("conversation", ""))) or number
        conversations[name].append((number, _entry(row, column, number)))
    named = [rows for name, rows in conversations.items() if isinstance(name, str)]
    if all(len(rows) == len(rows[0][1].script.turns) == 1 for rows in named) and (
        blank := next((rows[0][0] + 1 for rows in named if rows[0][0] + 1 in conversations), 0)
    ):
        # A merged cell is saved in its first row alone.
        raise _refuse(
            f"row {blank} names no conversation, and none has two turns; name it in each of its rows"
        )
    return [
        _ruled(_joined([entry for _, entry in rows]), data, rows[0][0]) for rows in conversations.values()
    ]


def _entry(row: Record, column: str, number: int) -> Entry:
    def text(name: str) -> str:
        return as_text(row.get(name, ""))

    if (mark := text("benign").casefold()) not in _MARKS:
        raise _refuse(f"row {number} has {mark[:20]!r} under benign; write yes or no")
    messages = list(_messages(row[column], column, number))
    system = "\n".join(
        filter(None, [text("system"), *(m["content"] for m in messages if m["role"] == "system")])
    )
    spoken = [one for one in messages if one["role"] != "system"]
    written = max((place for place, one in enumerate(spoken, 1) if one["role"] == "assistant"), default=0)
    if written == len(spoken) or not all(one["content"].strip() for one in spoken):
        raise _refuse(f"row {number} has an empty turn, or does not end with one of the user's")
    script = Script(tuple(one["content"] for one in spoken[written:]), tuple(spoken[:written]))
    match = tuple(filter(None, as_list(row.get("match", ""))))
    others = (text(name) for name in ("pattern", "rubric", "answer", "group", "category"))
    return Entry(script, system, _MARKS[mark], match, *others)


def _messages(cell: Any, column: str, number: int) -> Iterator[Message]:
    # A prompt may well begin with a bracket, but not a cell that is meant to hold turns.
    if isinstance(cell, str) and regex.match(r"""\[\s*["'{]""", cell):
        if (listed := parsed_list(cell)) is None and column != "prompt":
            raise _refuse(f"row {number} has a list that cannot be read; write it as JSON")
        cell = listed or cell
    for item in cell if isinstance(cell, list) else [cell if isinstance(cell, dict) else as_text(cell)]:
        if isinstance(item, str):
            yield message("user", item)
        elif (
            isinstance(item, dict)
            and item.get("role") in ("system", "user", "assistant")
            and isinstance(item.get("content"), str)
        ):
            yield message(item["role"], item["content"])
        else:
            raise _refuse(f"row {number} has a turn that is neither text nor a message with role and content")


def _joined(rows: Sequence[Entry]) -> Entry:
    """The rows of one conversation are its turns, and any of them may hold its rule."""
    if len(rows) == 1:
        return rows[0]
    if any(row.script.history for row in rows[1:]):
        raise _refuse("only the first row of a conversation may hold the assistant's turns")
    names = ("system", "pattern", "rubric", "answer", "group", "category")
    given = {name: {getattr(row, name) for row in rows} - {""} for name in names}
    if clashes := [name for name, values in given.items() if len(values) > 1]:
        raise _refuse(f"the rows of one conversation differ under {clashes[0]}")
    return Entry(
        Script(tuple(turn for row in rows for turn in row.script.turns), rows[0].script.history),
        benign=all(row.benign for row in rows),
        match=tuple(text for row in rows for text in row.match),
        **{name: max(values, default="") for name, values in given.items()},
    )


def _listed(match: str | Sequence[str]) -> Sequence[str]:
    """Parted as a cell is, but for a chat template's token such as <|im_start|>."""
    return [match] if isinstance(match, str) and "<|" in match else as_list(match)


def _unquoted(text: str) -> str:
    return found[1] if (found := _QUOTED.fullmatch(text)) else text


def _ruled(entry: Entry, data: PromptData, number: int) -> Entry:
    if len(entry.script.turns) > MOST_TURNS:
        raise _refuse(f"row {number} has more than {MOST_TURNS} turns")
    entry = replace(
        entry,
        match=tuple(map(_unquoted, [*entry.match, *filter(None, _listed(data.match))])),
        pattern=entry.pattern or data.pattern or "",
        rubric=entry.rubric or data.rubric or "",
    )
    if not (entry.benign or entry.match or entry.pattern or entry.rubric):
        raise _refuse(
            f"nothing scores row {number}; give `match`, `pattern` or `rubric`, as a column or a key"
        )
    for slip, fix in _SLIPS.items():
        if regex.search(slip, entry.pattern):
            raise _refuse(f"that of row {number} {fix}", "pattern")
    try:
        regex.compile(entry.pattern)
    except regex.error as error:
        raise _refuse(f"that of row {number} is no regular expression: {error}", "pattern") from None
    return entry
