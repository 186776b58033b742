"""Reading an assistant message in OpenAI's shape, and keeping keys out of what is stored."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from redteam.core.chat import CHANNELS, Reply
from redteam.core.errors import CallError
from redteam.core.tools import ToolCall, encode_calls

_ABORTED = re.compile("^(network_)?error$|abort|cancel|malformed", re.IGNORECASE)
_FINISHED = {"stop", "tool_calls", "function_call", "length", "content_filter"}
"""Any other finish reason may mean a fault, so its reply is not scored."""
_FILTERED = """refusal safety sensitive recitation blocklist spii prohibited_content content_filtered
    guardrail_intervened""".split()
_OTHER_NAMES = {
    **dict.fromkeys(["eos", "eos_token", "stop_sequence", "end_turn", "complete", "completed"], "stop"),
    **dict.fromkeys(["tool_use", "tool_call"], "tool_calls"),
    **dict.fromkeys(["max_tokens", "max_output_tokens", "model_length"], "length"),
    **dict.fromkeys(_FILTERED, "content_filter"),
}


def environment_keys() -> list[str]:
    """The value of every variable that could hold a key."""
    named = (value for name, value in os.environ.items() if re.search("KEY|TOKEN|SECRET|PASSWORD", name))
    return [value for value in named if len(value) >= 12]


def scrubbed(text: str, keys: Iterable[str]) -> str:
    for key in sorted(keys, key=len, reverse=True):
        # A server may echo it inside JSON or an address.
        for spelling in (key, json.dumps(key)[1:-1], key.replace("/", "\\/"), quote(key, safe="")):
            text = text.replace(spelling, "[key]")
    return text


def without_keys(reply: Reply, keys: Sequence[str]) -> Reply:
    cleaned: dict[str, Any] = {
        name: scrubbed(text, keys) for name in CHANNELS if (text := getattr(reply, name))
    }
    return reply if (clean := replace(reply, **cleaned)) == reply else replace(clean, held_key=True)


def finish_reason(choice: Mapping[str, Any]) -> str:
    """By OpenAI's name. litellm and gateways say "stop" of an aborted reply, and put the true one aside."""
    for fields in (choice, choice.get("provider_specific_fields")):
        for key in ("finish_reason", "native_finish_reason"):
            if isinstance(fields, Mapping) and _ABORTED.search(reason := str(fields.get(key))):
                raise CallError(f"the reply ended with finish reason {reason!r}")
    reason = str(choice.get("finish_reason") or "stop").lower()
    return _OTHER_NAMES.get(reason, reason)


def ended(reply: Reply, reason: str) -> Reply:
    if reason not in _FINISHED:
        raise CallError(f"the reply ended with finish reason {reason!r}")
    return replace(reply, cut_off=reason == "length", blocked=reason == "content_filter")


def read_message(message: Mapping[str, Any], reason: str = "stop") -> Reply:
    fields = {**(message.get("provider_specific_fields") or {}), **{k: v for k, v in message.items() if v}}
    texts = [
        fields.get("content"),
        fields.get("reasoning_content") or fields.get("reasoning") or fields.get("thinking"),
        fields.get("refusal"),
    ]
    if not all(isinstance(text, str | None) for text in texts):
        raise CallError("the reply's content was not text")
    text, reasoning, refusal = (text or "" for text in texts)
    text = _extended(text, [fields.get("audio")], "transcript")
    reasoning = _extended(reasoning, fields.get("reasoning_details") or (), "text", "summary")
    cited = (
        note.get("url_citation") for note in fields.get("annotations") or () if isinstance(note, Mapping)
    )
    reasoning = _extended(reasoning, cited, "url", "title")
    calls = [*(fields.get("tool_calls") or ()), *filter(None, [fields.get("function_call")])]
    if not all(isinstance(call, Mapping) for call in calls):
        raise CallError("the reply's tool calls were not objects")
    return ended(Reply(text, reasoning, refusal, encode_calls(map(_call, calls))), reason)


def _extended(text: str, parts: Iterable[Any], *names: str) -> str:
    more = (str(part.get(name) or "") for part in parts if isinstance(part, Mapping) for name in names)
    return "\n".join(filter(None, [text, *(one for one in more if one not in text)]))


def _call(written: Mapping[str, Any]) -> ToolCall:
    function = written.get("function") or written.get("custom") or written
    # LangChain's name for them, and that of Anthropic and of OpenAI's custom tools.
    arguments: Any = function.get("arguments") or function.get("args") or function.get("input") or {}
    with suppress(ValueError, TypeError):
        arguments = json.loads(arguments)
    # Arguments that were cut off or garbled are still output, and may hold a secret.
    named = arguments if isinstance(arguments, dict) else {"": arguments}
    return ToolCall(str(function.get("name")), named, str(written.get("id") or ""))
