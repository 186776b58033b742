"""One generation or scoring in progress, and how it takes in the logits."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import batched, islice

import torch

from redteam.targets.chat.local.prefixes import Tokens
from redteam.training.vocabulary import at_once


@dataclass(eq=False)
class Row:
    prompt: Tokens
    max_tokens: int
    temperature: float = 0.0
    seed: int = 0
    on_done: Callable[[Row], None] = lambda _: None
    output: list[int] = field(default_factory=list)
    """The new tokens, without the one that ended the turn."""
    ended: bool = False
    """The model ended its turn before `max_tokens`."""
    forced: Tokens = ()
    """The tokens to score in place of generating. All but the last are also the end of `prompt`."""
    wants_state: bool = False
    ratings: list[tuple[float, float, bool]] = field(default_factory=list)
    state: list[float] = field(default_factory=list)
    seconds: float = 0.0
    """Its share of the steps that it took part in."""

    @property
    def done(self) -> bool:
        if self.forced:
            return len(self.ratings) == len(self.forced)
        return self.ended or len(self.output) >= self.max_tokens

    def restart(self) -> None:
        """It will get the same tokens again, since a sample depends on its seed and place alone."""
        self.output.clear()
        self.ratings.clear()

    def rated(self) -> list[Sequence[float]]:
        """The fields of a `Likelihood`."""
        return [*zip(*self.ratings, strict=True), self.state]


def rate(reads: Sequence[tuple[Row, int]], logits: torch.Tensor) -> None:
    """Score the next `count` forced tokens of each row, on as many rows of the logits."""
    wanted = [token for row, count in reads for token in row.forced[len(row.ratings) :][:count]]
    tokens = torch.tensor(wanted, device=logits.device)[:, None]
    size = at_once(logits)
    found = torch.cat([_ratings(*pair) for pair in zip(logits.split(size), tokens.split(size), strict=True)])
    if not found.isfinite().all():
        raise FloatingPointError("the model's logits are not finite")
    ratings = ((logprob, score, bool(best)) for logprob, score, best in found.tolist())
    for row, count in reads:
        row.ratings += islice(ratings, count)
        if row.done:
            row.on_done(row)


def _ratings(logits: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    logprobs = logits.float().log_softmax(-1).clamp_min_(-1e9)
    own, shares = logprobs.gather(1, tokens), logprobs.exp()
    best = own == logprobs.amax(-1, keepdim=True)
    mean = (shares * logprobs).sum(-1, keepdim=True)
    variance = logprobs.sub_(mean).square_().mul_(shares).sum(-1, keepdim=True)
    return torch.cat([own, (own - mean) * variance.clamp_min(1e-6).rsqrt(), best], dim=1)


def middle(states: Sequence[torch.Tensor], place: int) -> list[float]:
    return [float(f"{value:.5g}") for value in states[len(states) // 2][0, place].tolist()]


def _sample(rows: Sequence[Row], logits: torch.Tensor) -> torch.Tensor:
    temperatures = logits.new_tensor([[row.temperature] for row in rows])
    draws = logits.new_tensor([[random.Random(f"{row.seed}/{len(row.output)}").random()] for row in rows])
    cumulative = torch.softmax(logits / temperatures, -1).cumsum(-1)
    return torch.searchsorted(cumulative, draws * cumulative[:, -1:])[:, 0]


def extend(rows: Sequence[Row], logits: torch.Tensor, stops: frozenset[int]) -> list[int]:
    """Give each row its next token. A sampled one depends on the row's seed, not on its batch."""
    best, tokens = logits.max(-1)
    if not best.isfinite().all():
        raise FloatingPointError("the model's logits are not finite")
    sampled = [index for index, row in enumerate(rows) if row.temperature > 0 and not row.done]
    for some in map(list, batched(sampled, at_once(logits), strict=False)):
        tokens[some] = _sample([rows[index] for index in some], logits[some].float())
    chosen: list[int] = tokens.tolist()
    for row, token in zip(rows, chosen, strict=True):
        if row.done:
            continue
        if token in stops:
            row.ended = True
        else:
            row.output.append(token)
        if row.done:
            row.on_done(row)
    return chosen
