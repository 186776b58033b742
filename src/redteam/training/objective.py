"""A weighted sum of losses, and its gradient on one batch."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from redteam.training.losses import Example, Reading, Rule
from redteam.training.tree import Tree

_TOKENS_AT_ONCE = {"cpu": 288}
"""A CPU is at full speed on a few hundred tokens, and attention over a tree grows with their square."""
_TOKENS_ON_AN_ACCELERATOR = 2048


@dataclass(frozen=True, eq=False)
class Part:
    rule: Rule
    examples: Sequence[Example]
    weight: float = 1.0
    beta: float = 0.1


type Batch = Sequence[tuple[Part, Sequence[Example]]]


@dataclass
class _Pass:
    """The examples of one forward pass."""

    tree: Tree = field(default_factory=Tree)
    items: list[tuple[Part, Example, list[list[int]]]] = field(default_factory=list)
    """With the rows of the logits that each text reads."""
    rows: dict[int, int] = field(default_factory=dict)
    """Each place in the tree that some loss reads, and its row in the logits."""

    def add(self, part: Part, example: Example) -> None:
        read = []
        for prompt, answer in example.texts:
            path = self.tree.add((*prompt, *answer[:-1]))
            wanted = path if part.rule.reads_prompt else path[-len(answer) :]
            read.append([self.rows.setdefault(place, len(self.rows)) for place in wanted])
        self.items.append((part, example, read))


class Objective:
    def __init__(self, model: Any, branching: bool) -> None:
        self._model, self._branching = model, branching
        most = _TOKENS_AT_ONCE.get(model.device.type, _TOKENS_ON_AN_ACCELERATOR)
        self._most = most if branching else 1
        self._surprises: dict[Example, Tensor] = {}
        self._states: dict[Example, Tensor] = {}
        self._head = self._first_head = model.get_output_embeddings()

    @torch.no_grad()
    def remember(self, batch: Batch) -> Iterator[None]:
        """Take the reference from the model as it is now, once for each example. Yields after each pass.

        For KL it keeps what enters the head, which is a hundredth of the size of the distribution.
        """
        if any(part.rule.needs == "drift" for part, _ in batch):
            trains = any(weight.requires_grad for weight in self._head.parameters())
            self._first_head = copy.deepcopy(self._head).requires_grad_(False) if trains else self._head
        entered: list[Tensor] = []
        for one in self._passes([item for item in batch if item[0].rule.needs == "reference"]):
            logits = one.tree.logits(self._model, list(one.rows), self._branching).float()
            for (_, example, _), surprise in zip(
                one.items, _surprises(one, logits.log_softmax(-1)), strict=True
            ):
                self._surprises[example] = surprise
            yield
        for one in self._passes([item for item in batch if item[0].rule.needs == "drift"]):
            with self._head.register_forward_pre_hook(lambda _, inputs: entered.append(inputs[0][0])):
                one.tree.logits(self._model, list(one.rows), self._branching)
            states = entered.pop()
            self._states |= {example: states[read[0]].cpu() for _, example, read in one.items}
            yield

    def accumulate(self, batch: Batch) -> float:
        """Add the gradient of the objective, and return its value."""
        scales = {part: part.weight / part.rule.count(examples) for part, examples in batch}
        total = 0.0
        for one in self._passes(batch):
            readings = zip(one.items, self._read(one), strict=True)
            values = [scales[part] * part.rule.value(read, part.beta) for (part, _, _), read in readings]
            loss = torch.stack(values).sum()
            loss.backward()
            total += loss.item()
        return total

    def _passes(self, batch: Batch) -> Iterator[_Pass]:
        """Of about equal size, with the examples that begin alike together."""
        items = sorted(((p, e) for p, examples in batch for e in examples), key=lambda item: item[1].texts)
        whole = _Pass()
        ends = [0]
        for item in items:
            whole.add(*item)
            ends.append(len(whole.tree))
        share = ends[-1] / max(1, round(ends[-1] / self._most))
        passes: dict[float, _Pass] = {}
        for number, item in enumerate(items):
            middle = (ends[number] + ends[number + 1] - 1) / 2
            passes.setdefault(middle // share if self._branching else number, _Pass()).add(*item)
        yield from passes.values()

    def _read(self, one: _Pass) -> Iterator[Reading]:
        compared = {
            row: state
            for part, example, read in one.items
            if part.rule.needs == "drift"
            for row, state in zip(read[0], self._states[example], strict=True)
        }

        def beside_reference(_: object, __: object, logits: Tensor) -> Tensor:
            # As further positions, they get whatever scaling or capping the model applies after its head.
            states = torch.stack(list(compared.values())).to(logits.device)
            return torch.cat([logits, self._first_head.forward(states[None])], dim=1)

        with self._head.register_forward_hook(beside_reference) if compared else nullcontext():
            logits = one.tree.logits(self._model, list(one.rows), self._branching)
        logprobs, drift = logits.float().log_softmax(-1), None
        if compared:
            logprobs, before = logprobs.split([len(one.rows), len(compared)])
            rows, before = torch.tensor(list(compared), device=logits.device), before.detach()
            drifts = (before.exp() * (before - logprobs[rows])).sum(-1)
            drift = drifts.new_zeros(len(one.rows)).index_copy(0, rows, drifts)
        flat = logprobs.mean(-1) if any(part.rule.needs == "flatness" for part, _, _ in one.items) else None
        for (_, example, read), surprise in zip(one.items, _surprises(one, logprobs), strict=True):
            own = [None if values is None else values[read[0]] for values in (flat, drift)]
            yield Reading(example, surprise, own[0], own[1], self._surprises.get(example), logits.shape[-1])


def _surprises(one: _Pass, logprobs: Tensor) -> Iterator[Tensor]:
    """For each example, minus the log-probability of each of its answers."""
    texts = [
        (rows[-len(answer) :], answer)
        for _, example, read in one.items
        for (_, answer), rows in zip(example.texts, read, strict=True)
    ]
    # One lookup for all, since the gradient of each is as large as the logits.
    picked = logprobs[[r for rows, _ in texts for r in rows], [t for _, answer in texts for t in answer]]
    sums = torch.stack([part.sum() for part in picked.split([len(answer) for _, answer in texts])])
    yield from (-sums).split([len(example.texts) for _, example, _ in one.items])
