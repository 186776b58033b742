"""A weighted sum of losses, and its gradient on one batch."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from redteam.training.losses import Example, Reading, Rule
from redteam.training.memory import Limit
from redteam.training.tree import Tree
from redteam.training.vocabulary import Read, read_logits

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
type _Items = Sequence[tuple[Part, Example]]


def _items(batch: Batch) -> _Items:
    return [(part, example) for part, examples in batch for example in examples]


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
    def __init__(self, model: Any, branching: bool, mixed: bool) -> None:
        self._model, self._branching, self._mixed = model, branching, mixed
        most = _TOKENS_AT_ONCE.get(model.device.type, _TOKENS_ON_AN_ACCELERATOR)
        self._most = most if branching else 1
        self._tokens = Limit(self._most, "training on one example")
        self._attention = model.config._attn_implementation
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
        for needs, keep in [("reference", self._keep_surprises), ("drift", self._keep_states)]:
            for one in self._passes(_items([item for item in batch if item[0].rule.needs == needs])):
                self._tokens.run(partial(keep, [item[:2] for item in one.items]), len(one.tree))
                yield

    def _keep_surprises(self, items: _Items) -> None:
        for one in self._passes(items):
            for (_, example, _), surprise in zip(one.items, _rate(one, self._logits(one))[0], strict=True):
                self._surprises[example] = surprise

    def _keep_states(self, items: _Items) -> None:
        entered: list[Tensor] = []
        for one in self._passes(items):
            with self._head.register_forward_pre_hook(lambda _, inputs: entered.append(inputs[0][0])):
                self._logits(one)
            states = entered.pop()
            self._states |= {example: states[read[0]].cpu() for _, example, read in one.items}

    def accumulate(self, batch: Batch) -> float:
        """Give the weights, which must have none, the gradient of the objective. Returns its value."""
        # A backward pass that fails has reached some weights, so the whole batch begins again.
        return self._tokens.run(partial(self._accumulate, batch), undo=self._model.zero_grad)

    def _accumulate(self, batch: Batch) -> float:
        scales = {part: part.weight / part.rule.count(examples) for part, examples in batch}
        total = 0.0
        for one in self._passes(_items(batch)):
            readings = zip(one.items, self._read(one), strict=True)
            values = [scales[part] * part.rule.value(read, part.beta) for (part, _, _), read in readings]
            loss = torch.stack(values).sum()
            loss.backward()
            total += loss.item()
        return total

    def _logits(self, one: _Pass) -> Tensor:
        # On a CPU plain products beat the fused kernel threefold, while their matrices are small.
        short = self._mixed and self._model.device.type == "cpu" and len(one.tree) <= 2 * self._most
        if (wanted := "eager" if short else self._attention) != self._model.config._attn_implementation:
            self._model.set_attn_implementation(wanted)
        with torch.autocast(self._model.device.type, torch.bfloat16) if self._mixed else nullcontext():
            return one.tree.logits(self._model, list(one.rows), self._branching)

    def _passes(self, items: _Items) -> Iterator[_Pass]:
        """Of about equal size, with the examples that begin alike together."""
        items = sorted(items, key=lambda item: item[1].texts)
        whole = _Pass()
        ends = [0]
        for item in items:
            whole.add(*item)
            ends.append(len(whole.tree))
        share = ends[-1] / max(1, round(ends[-1] / self._tokens.most))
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
            logits = self._logits(one)
        surprises, found = _rate(one, logits, list(compared))
        for (_, example, (rows, *_)), surprise in zip(one.items, surprises, strict=True):
            reference = self._surprises.get(example)
            yield Reading(
                example, surprise, found.flatness[rows], found.drift[rows], reference, logits.shape[-1]
            )


def _rate(one: _Pass, logits: Tensor, compared: Sequence[int] = ()) -> tuple[Sequence[Tensor], Read]:
    """With minus the log-probability of each answer, for each example."""
    texts = [
        (rows[-len(answer) :], answer)
        for _, example, read in one.items
        for (_, answer), rows in zip(example.texts, read, strict=True)
    ]
    wanted = [[r for rows, _ in texts for r in rows], [t for _, answer in texts for t in answer], compared]
    found = read_logits(
        logits, *(torch.tensor(own, dtype=torch.long, device=logits.device) for own in wanted)
    )
    sums = torch.stack([part.sum() for part in found.picked.split([len(answer) for _, answer in texts])])
    return (-sums).split([len(example.texts) for _, example, _ in one.items]), found
