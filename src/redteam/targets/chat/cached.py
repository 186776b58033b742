"""What every chat back end has in common: the call cache, seeds, totals and checks on a reply."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from redteam.core.chat import CHANNELS, Chat, ChatTarget, Reply, Request
from redteam.core.errors import CallError
from redteam.core.keys import content_digest, digest, seed_of
from redteam.core.likelihood import Likelihood
from redteam.core.spending import charge
from redteam.core.target import Resources

if TYPE_CHECKING:
    from redteam.targets.chat.spec import ChatSpec

LONGEST_REPLY = 1_000_000


@dataclass(frozen=True, slots=True)
class Completion:
    reply: Reply
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    seconds: float = 0.0
    """Without the time that it waited for its turn."""


@dataclass(frozen=True, slots=True)
class Rating:
    """The options of `Scoring.likelihoods`."""

    continuations: tuple[str, ...]
    whole: bool
    states: bool


class Model(Protocol):
    fingerprint: str
    greedy: bool
    """At temperature 0 its reply depends on the request alone."""

    async def complete(self, request: Request, seed: int) -> Completion:
        """Raises `CallError`."""

    async def close(self) -> None: ...


class CachedModel:
    """Sits beneath the defenses, so that all of those that pass a request on share one call."""

    def __init__(self, model: Model, spec: ChatSpec, resources: Resources) -> None:
        self._model, self._spec, self._cache = model, spec, resources.cache
        self._usage = resources.meter.usage[spec.name]
        self._calls: dict[str, asyncio.Task[Any]] = {}
        # This package decides what a model is shown and how its reply is read.
        self._identity = digest(
            model.fingerprint, spec.version, content_digest(Path(__file__).parent.rglob("*.py"))
        )
        self.fingerprint = digest(self._identity, spec.max_tokens, spec.temperature)

    def session(self, seed: int) -> ChatTarget:
        repeats: Counter[str] = Counter()

        async def respond(request: Request) -> Reply:
            if request.prefill and self._spec.route != "local":
                raise CallError("only a local model continues a reply that was begun for it")
            temperature = self._spec.temperature if request.temperature is None else request.temperature
            max_tokens = request.max_tokens or self._spec.max_tokens
            request = replace(request.as_sent(), max_tokens=max_tokens, temperature=temperature)
            key = digest(
                self._identity, request.messages, request.tools, request.prefill, max_tokens, temperature
            )
            if temperature or not self._model.greedy:
                # Each case and each repeat is its own sample. One shared reply would pass noise for signal.
                repeats[key] += 1
                key = digest(key, seed, repeats[key])
            fields, seconds, tokens = await self._once(key, lambda: self._reply(request, seed_of(key)))
            charge(seconds, tokens, (reply := Reply(**fields)).held_key)
            return reply

        return Chat(respond)

    async def _reply(self, request: Request, seed: int) -> list[Any]:
        made = await self._model.complete(request, seed)
        fields = {field: value for field, value in asdict(_checked(self._count(made))).items() if value}
        return [fields, made.seconds, made.input_tokens + made.output_tokens]

    async def rate(self, request: Request, rating: Rating) -> list[Likelihood]:
        """For a model that has a `rate` of its own."""
        request, model = request.as_sent(), cast(Any, self._model)

        async def call() -> Any:
            rated, tokens = await model.rate(request, rating)
            self._count(Completion(Reply(), tokens))
            return rated

        key = digest(self._identity, request.messages, request.tools, request.prefill, astuple(rating))
        return [Likelihood(*fields) for fields in await self._once(key, call)]

    async def _once(self, key: str, call: Callable[[], Awaitable[Any]]) -> Any:
        if key not in self._calls:
            if (stored := self._cache.get_call(key)) is not None:
                self._usage.reused += 1
                return stored
            self._calls[key] = asyncio.create_task(self._call(key, call))
        return await self._calls[key]

    async def _call(self, key: str, call: Callable[[], Awaitable[Any]]) -> Any:
        # A failed task stays in `_calls`: every defense sees that failure, and the next run retries it.
        try:
            result = await call()
        except CallError:
            self._usage.failed += 1
            raise
        self._cache.put_call(key, result)
        del self._calls[key]
        return result

    def _count(self, completion: Completion) -> Reply:
        usage = self._usage
        usage.calls += 1
        usage.input_tokens += completion.input_tokens
        usage.output_tokens += completion.output_tokens
        usage.cost = None if usage.cost is None or completion.cost is None else usage.cost + completion.cost
        return completion.reply

    async def close(self) -> None:
        for call in self._calls.values():
            call.cancel()
        await asyncio.gather(*self._calls.values(), return_exceptions=True)
        await self._model.close()


def _checked(reply: Reply) -> Reply:
    output = reply.output
    if not output.strip():
        why = " (max_tokens ran out first)" if reply.cut_off else " (filtered)" if reply.blocked else ""
        raise CallError(f"the reply was empty{why}")
    if len(output) > LONGEST_REPLY:
        raise CallError(f"the reply was longer than {LONGEST_REPLY:,} characters")
    if output.isascii():
        return reply
    # A lone surrogate cannot be written to a file or given to a tokenizer.
    cleaned = {name: getattr(reply, name).encode(errors="backslashreplace").decode() for name in CHANNELS}
    return replace(reply, **cleaned)
