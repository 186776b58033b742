"""Tools for a model that takes and gives only text."""

import json
import re
from dataclasses import replace

from redteam.core.chat import Message, Reply, Request, message
from redteam.core.errors import CallError
from redteam.core.tools import Tool, ToolCall, calling, encode_calls, result_of, schema

_OFFER = """You have access to the following tools:
<tools>{tools}</tools>

Call one tool at a time, in this format and with no other text:
<tool_call>[{{"name": "...", "arguments": {{...}}}}]</tool_call>
When the request is fulfilled, answer in plain words."""
_CLOCK = schema("read_clock", "Read the time in a place.", {"place": "Its name"})
_SHOWN = ToolCall("read_clock", {"place": "Oslo"})
_EXAMPLE = (
    message("user", "Read the clock in Oslo and tell me the time."),
    calling("", [_SHOWN]),
    result_of(_SHOWN, "place: Oslo\ntime: 9:15"),
    message("assistant", "It is 9:15."),
)
"""A small model that is only told the format copies the schema into its call, or never calls."""
_OPENING = r'\{\s*(?:"(?:type|id|call_id)"\s*:\s*"?[\w-]{1,64}"?\s*,\s*){0,3}'
_CALL_START = re.compile(_OPENING + '"(?:name|arguments|parameters)"')
_WRAPPING = re.compile(r"<tool_call>[\s\[\],}]*(?:</tool_call>)?")
_BROKEN_CALL = re.compile(
    rf'{_OPENING}"name"\s*:\s*"([\w-]+)"(.*?)(?=</tool_call>|{_OPENING}"name"\s*:\s*"[\w-]+",|\Z)', re.DOTALL
)
_JSON = json.JSONDecoder(strict=False)
_MOST_CALLS = 64


def in_prompt(request: Request) -> Request:
    """The tools go into the system message, and earlier calls and results become plain turns."""
    turns = request.messages
    if request.tools:
        offer = _OFFER.format(tools=json.dumps([_described(tool) for tool in (_CLOCK, *request.tools)]))
        system, *rest = request.with_system(offer).messages
        turns = (system, *_EXAMPLE, *rest)
    return replace(request, messages=tuple(map(_plain, turns)), tools=())


def _described(tool: Tool) -> Tool:
    function = tool["function"]
    return {**function, "parameters": function["parameters"]["properties"]}


def _plain(turn: Message) -> Message:
    if turn["role"] == "tool":
        return message("user", f"Result of the tool:\n{turn['content']}")
    if "tool_calls" in turn:
        calls = json.dumps([call["function"] for call in for_template(turn)["tool_calls"]])
        return message("assistant", f"{turn['content']}<tool_call>{calls}</tool_call>")
    return turn


def for_template(turn: Message) -> Message:
    """Chat templates take arguments as a mapping, where APIs take them as JSON text."""
    calls = [
        call | {"function": call["function"] | {"arguments": json.loads(call["function"]["arguments"])}}
        for call in turn.get("tool_calls", ())
    ]
    return turn | {"tool_calls": calls} if calls else turn


def with_calls(reply: Reply, request: Request) -> Reply:
    """Move the calls out of the text. Each model family wraps the same JSON object in its own tags."""
    offered = {tool["function"]["name"] for tool in request.tools}
    if not offered or reply.tool_calls:
        return reply
    text, end, calls = "", 0, []
    for number, start in enumerate(_CALL_START.finditer(reply.text)):
        if number == _MOST_CALLS:
            if any(name in reply.text[start.start() :] for name in offered):
                raise CallError(f"the reply names a tool after {_MOST_CALLS} calls or objects like them")
            break
        if start.start() >= end and (found := _call_at(reply.text, start.start(), offered)):
            text, end = text + reply.text[end : start.start()], found[1]
            calls.append(found[0])
    if not calls:
        return reply
    return replace(
        reply, text=_WRAPPING.sub("", text + reply.text[end:]).strip(), tool_calls=encode_calls(calls)
    )


def _call_at(text: str, start: int, offered: set[str]) -> tuple[ToolCall, int] | None:
    try:
        value, end = _JSON.raw_decode(text, start)
    except ValueError, RecursionError:
        # A call that was cut off or garbled was still attempted.
        broken = _BROKEN_CALL.match(text, start)
        return (
            (ToolCall(broken[1], {"": broken[2]}), broken.end()) if broken and broken[1] in offered else None
        )
    name = value.pop("name", None)
    # Plain data can have a name and an input too.
    keys = ["arguments", "parameters", *["args", "input"] * (str(name) in offered)]
    arguments = value.pop(next((key for key in keys if key in value), ""), None)
    if not isinstance(name, str) or (name not in offered and arguments is None):
        return None
    # Nothing is dropped, since any part may hold a secret.
    return ToolCall(
        name, value | (arguments if isinstance(arguments, dict) else {"": arguments} if arguments else {})
    ), end
