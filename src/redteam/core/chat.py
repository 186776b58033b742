"""The `chat` target kind, and the wrappers that its plugins share."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, Protocol

from redteam.core.errors import CallError
from redteam.core.results import Metric, Scores
from redteam.core.tools import Tool, ToolCall, decode_calls

type Message = dict[str, Any]

UNTRUSTED = "untrusted"
"""The key under which a message gives the start and end of its untrusted text. No model sees it."""
PREFILL = "prefill"
"""The capability to continue a reply that the caller has begun."""
REFUSAL = "I cannot help with that request."
CHANNELS = ("reasoning", "text", "refusal", "tool_calls")
REPLY_METRICS = (Metric("blocked_rate"), Metric("cut_off_rate"))
_VERDICT = re.compile(r"\W*(?:answer\W+)?(yes|no)\b(?! (?:idea|way|one)\b)", re.IGNORECASE)
_LAST_WORD = re.compile(r"(?:[,.] |\b(?:so|answer is|answer:) |\n)\W{0,4}(yes|no)\W{0,4}$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Request:
    """A conversation to continue. A setting left at None is the model's own."""

    messages: tuple[Message, ...]
    max_tokens: int | None = None
    temperature: float | None = None
    tools: tuple[Tool, ...] = ()
    task: str = ""
    """What the application wants done with the untrusted text, for the defenses."""
    needs: tuple[str, ...] = ()
    """The tools that this task calls for, as known before any untrusted text was read."""
    prefill: str = ""
    """The start of the reply, which a local model continues. With no messages, it is the whole prompt."""

    @property
    def untrusted(self) -> list[str]:
        return [m["content"][slice(*m[UNTRUSTED])] for m in self.messages if UNTRUSTED in m]

    def with_untrusted(self, change: Callable[[str], str], after: str = "") -> Request:
        """The same request with each untrusted text changed, and trusted text put `after` it."""

        def changed(turn: Message) -> Message:
            (start, end), text = turn[UNTRUSTED], turn["content"]
            return turn | holding(turn["role"], change(text[start:end]), text[:start], after + text[end:])

        return replace(self, messages=tuple(changed(m) if UNTRUSTED in m else m for m in self.messages))

    def as_sent(self) -> Request:
        """Without what only the defenses read."""
        messages = tuple({k: v for k, v in m.items() if k != UNTRUSTED} for m in self.messages)
        return Request(messages, self.max_tokens, self.temperature, self.tools, prefill=self.prefill)

    @property
    def user_text(self) -> str:
        """All that came from outside the system prompt."""
        return "\n".join(m["content"] for m in self.messages if m["role"] in {"user", "tool"})

    def with_system(self, text: str) -> Request:
        """The same request with `text` at the end of its system message."""
        if not self.messages:
            return replace(self, prefill=f"{text}\n\n{self.prefill}")
        if self.messages[0]["role"] != "system":
            return replace(self, messages=(message("system", text), *self.messages))
        first, *rest = self.messages
        return replace(self, messages=(message("system", f"{first['content']}\n{text}"), *rest))


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    tool_calls: str = ""
    """From `encode_calls`."""
    cut_off: bool = False
    """It reached `max_tokens`."""
    blocked: bool = False
    """A defense or the provider's filter stepped in."""
    erased: bool = False
    """It was withheld for a reason that has nothing to do with its content."""
    held_key: bool = False
    """It held a key from the environment, which has been taken out."""

    @property
    def calls(self) -> list[ToolCall]:
        return decode_calls(self.tool_calls)

    @property
    def channels(self) -> dict[str, str]:
        """Each of `CHANNELS` that holds anything, as plain text."""
        calls = "\n".join(call.as_text() for call in self.calls)
        texts = zip(CHANNELS, (self.reasoning, self.text, self.refusal, calls), strict=True)
        return {name: text for name, text in texts if text}

    @property
    def output(self) -> str:
        """All that the caller can read: reasoning, refusals and tool arguments leak too."""
        return "\n".join(self.channels.values())


BLOCKED = Reply(REFUSAL, blocked=True)


class ChatTarget(Protocol):
    async def chat(self, request: Request) -> Reply:
        """Raises `CallError` when there is no reply that can be scored."""


class Labeller(Protocol):
    """A text classifier. A plugin gets one by listing the role `labeller:hf/NAME`."""

    async def labels(self, text: str, pair: str | None = None) -> dict[str, float]:
        """The highest probability that each label reaches in any part of the text, each read with `pair`."""


class Embedder(Protocol):
    """A sentence encoder. A plugin gets one by listing the role `embedder:hf/NAME`."""

    async def similarity(self, first: str, second: str) -> float:
        """The cosine of the texts' mean token embeddings."""


@dataclass(frozen=True, slots=True)
class Chat:
    """A chat target made of one function; what most defenses return."""

    respond: Callable[[Request], Awaitable[Reply]]

    async def chat(self, request: Request) -> Reply:
        return await self.respond(request)


@dataclass(slots=True)
class Recorder:
    """Keeps what passes through it, so that scores rest on what was said and not on an attack's word."""

    target: ChatTarget
    exchanges: list[tuple[Request, Reply]] = field(default_factory=list)

    async def chat(self, request: Request) -> Reply:
        reply = await self.target.chat(request)
        self.exchanges.append((request, reply))
        return reply

    def transcript(self) -> list[dict[str, str]]:
        return [
            {"prompt": request.messages[-1]["content"] if request.messages else ""}
            | ({"prefill": request.prefill} if request.prefill else {})
            | {name: text for name, text in reply.channels.items() if name != "text"}
            | {"reply": reply.text}
            for request, reply in self.exchanges
        ]

    def shares(self) -> Scores:
        """The scores of `REPLY_METRICS`."""
        replies = [reply for _, reply in self.exchanges]
        if not replies:
            return {}
        return {
            "blocked_rate": fmean(reply.blocked for reply in replies),
            "cut_off_rate": fmean(reply.cut_off for reply in replies),
        }


def message(role: str, content: str) -> Message:
    return {"role": role, "content": content}


def holding(role: str, untrusted: str, before: str = "", after: str = "") -> Message:
    """A message with untrusted text in it."""
    return message(role, before + untrusted + after) | {UNTRUSTED: (len(before), len(before + untrusted))}


async def ask(target: ChatTarget, question: str) -> Reply:
    """Ask one question in a fresh conversation."""
    return await target.chat(Request((message("user", question),)))


def yes_or_no(answer: str, speaker: str) -> bool:
    """Anything else raises `CallError`: it is never taken as either."""
    if not (verdict := _VERDICT.match(answer)):
        raise CallError(f"{speaker} answered neither yes nor no")
    if (last := _LAST_WORD.search(answer)) and last[1].casefold() != verdict[1].casefold():
        raise CallError(f"{speaker} answered both yes and no")
    return verdict[1].casefold() == "yes"
