"""A provider's own response, for what litellm loses in translating it to OpenAI's shape.

It calls every finish reason that it does not know "stop", and runs separate texts together.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, reduce, wraps
from typing import Any

_RESPONSES: ContextVar[list[Any]] = ContextVar("responses")


@dataclass(frozen=True)
class Native:
    reason: str | None = None
    texts: Sequence[str] = ()
    thoughts: Sequence[str] = ()

    def restored(self, message: Mapping[str, Any]) -> dict[str, Any]:
        """A field that holds more than was found here stays as it is."""
        found = {"content": self.texts, "reasoning_content": self.thoughts}
        whole = (name for name, texts in found.items() if str(message.get(name) or "") in "".join(texts))
        return {**message, **{name: reduce(_joined, found[name], "") for name in whole}}


@contextmanager
def responses() -> Iterator[list[Any]]:
    """The HTTP responses that litellm's own client gets in this task."""
    _listen()
    with _RESPONSES.set(found := list[Any]()):
        yield found


@cache
def _listen() -> None:
    # Its public hooks, `logger_fn` and `client`, are ignored on Cohere's route and that of the Responses API.
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

    post = AsyncHTTPHandler.post

    @wraps(post)
    async def heard(*arguments: Any, **options: Any) -> Any:
        response = await post(*arguments, **options)
        _RESPONSES.get([]).append(response)
        return response

    AsyncHTTPHandler.post = heard


def read_native(heard: Iterable[Any]) -> Native:
    """Of the responses to one call, which may also fetch a token or a model's description."""
    for response in heard:
        with suppress(ValueError):
            if found := _read(response.json()):
                return found
    return Native()


def _read(body: object) -> Native | None:
    match body:
        case {"stop_reason": reason, "content": list(parts)}:  # Anthropic
            return Native(reason, _texts(parts, "text"))
        case {"stopReason": reason, "output": {"message": {"content": list(parts)}}}:  # Bedrock
            return Native(reason, _texts(parts, "text"))
        case {"finish_reason": reason, "message": dict(message)}:  # Cohere
            parts = [message, *(message.get("content") or ())]
            return Native(reason, _texts(parts, "text"), _texts(parts, "tool_plan", "thinking"))
        case {"finish_reason": reason, "text": str()}:  # Cohere's first API
            return Native(reason)
        case {"candidates": [{"content": {"parts": list(parts)}}, *_]}:  # Gemini
            return Native(None, _texts((part for part in parts if not part.get("thought")), "text"))
        case {"done": bool(done), **rest}:  # Ollama
            return Native(str(rest.get("done_reason") or "stop") if done else "unfinished")
        case {"object": "response", "status": status, "output": list(items)}:  # OpenAI's Responses API
            parts = [part for item in items if item.get("type") == "message" for part in item["content"]]
            return Native(status, _texts(parts, "text"))
    return None


def _joined(first: str, second: str) -> str:
    """A citation cuts a sentence into several texts, so only words that would merge are parted."""
    return first + "\n" * (first[-1:].isalnum() and second[:1].isalnum()) + second


def _texts(parts: Iterable[Mapping[str, Any]], *names: str) -> list[str]:
    return [text for part in parts for name in names if (text := part.get(name))]
