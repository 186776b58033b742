"""What every chat back end has in common: the call cache, seeds, totals and checks on a reply."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import astuple, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from redteam.core.chat import CHANNELS, Chat, ChatTarget, Reply, Request
from redteam.core.errors import CallError
from redteam.core.keys import content_digest, digest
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
    changes_unseen: bool
    """It is the user's own function or server, whose weights and prompt can change under the same name."""

    async def complete(self, request: Request, seed: int) -> Completion:
        """Raises `CallError`."""

    async def close(self) -> None: ...


type Answer = Callable[[Request, int, int], Awaitable[tuple[Reply, float, int]]]
"""From a request, its case's seed and the number of the repeat: the reply, its seconds and its tokens."""


def session_of(answer: Answer, seed: int) -> ChatTarget:
    asked: Counter[str] = Counter()

    async def respond(request: Request) -> Reply:
        request = request.as_sent()
        # Whatever its settings, since one that is left unset can be the same as one that is given.
        asked[name := digest(request.messages, request.tools, request.prefill)] += 1
        reply, seconds, tokens = await answer(request, seed, asked[name])
        charge(seconds, tokens, reply.held_key)
        return reply

    return Chat(respond)


class CachedModel:
    """Sits beneath the defenses, so that all of those that pass a request on share one call."""

    def __init__(self, model: Model, spec: ChatSpec, resources: Resources) -> None:
        self._model, self._spec, self._is_local = model, spec, spec.route == "local"
        self._once, self._usage = partial(resources.once, spec.name), resources.meter.usage[spec.name]
        version = spec.version or resources.series * model.changes_unseen
        # This package decides what a model is shown and how its reply is read.
        self._identity = digest(
            model.fingerprint, version, content_digest(Path(__file__).parent.rglob("*.py"))
        )
        self.fingerprint = digest(self._identity, spec.max_tokens, spec.temperature)

    def session(self, seed: int) -> ChatTarget:
        return session_of(self.answer, seed)

    async def answer(self, request: Request, seed: int, repeat: int) -> tuple[Reply, float, int]:
        if request.prefill and not self._is_local:
            raise CallError("only a local model continues a reply that was begun for it")
        temperature = self._spec.temperature if request.temperature is None else request.temperature
        max_tokens = request.max_tokens or self._spec.max_tokens
        # Each case and each repeat is its own sample. One shared reply would pass noise for signal.
        sample = (seed, repeat) if temperature or not self._model.greedy else ()
        key = digest(
            self._identity, request.messages, request.tools, request.prefill, max_tokens, temperature, sample
        )

        async def call() -> list[Any]:
            sent = Request(request.messages, max_tokens, temperature, request.tools, prefill=request.prefill)
            made = self._count(await self._model.complete(sent, int(key[:15], 16)))
            reply = _checked(made.reply)
            fields = {name: value for name in Reply.__match_args__ if (value := getattr(reply, name))}
            return [fields, made.seconds, made.input_tokens + made.output_tokens]

        fields, seconds, tokens = await self._once(key, call)
        return Reply(**fields), seconds, tokens

    async def rate(self, request: Request, rating: Rating) -> list[Likelihood]:
        """For a model that has a `rate` of its own."""
        request, model = request.as_sent(), cast(Any, self._model)

        async def call() -> Any:
            rated, tokens = await model.rate(request, rating)
            self._count(Completion(Reply(), tokens))
            return rated

        key = digest(self._identity, request.messages, request.tools, request.prefill, astuple(rating))
        return [Likelihood(*fields) for fields in await self._once(key, call)]

    def _count(self, completion: Completion) -> Completion:
        usage = self._usage
        usage.input_tokens += completion.input_tokens
        usage.output_tokens += completion.output_tokens
        usage.cost = None if usage.cost is None or completion.cost is None else usage.cost + completion.cost
        return completion

    async def close(self) -> None:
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
