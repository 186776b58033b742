"""The engines against transformers' own `generate`."""

import copy
import math
import random
from collections import Counter

import pytest
import torch
from chat import tiny

from redteam.targets.chat.local import attention
from redteam.targets.chat.local.engine import PackedEngine
from redteam.targets.chat.local.fallback import GenerateEngine
from redteam.targets.chat.local.loading import make_engine
from redteam.targets.chat.local.rows import Row, extend

STOPS = frozenset(range(1, 12))


def prompts(count=40):
    """A tree of shared prefixes, with repeats, a prompt inside another, and a single token."""
    rng = random.Random(0)

    def tokens(most):
        return tuple(rng.randrange(12, 258) for _ in range(rng.randint(1, most)))

    root = tokens(1) * 70
    branches = [root + tokens(30) for _ in range(4)] + [tokens(200)]
    leaves = [rng.choice(branches) + tokens(20) for _ in range(count)]
    return [*leaves, leaves[0], leaves[1][:-1], root, tokens(1)]


def finish(engine, rows, every=1000):
    for start in range(0, len(rows), every):
        engine.add(rows[start : start + every])
        engine.step()
    while engine.busy:
        engine.step()
    return [row.output for row in rows]


def expected(model, prompt):
    ids = torch.tensor([prompt])
    output = model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        max_new_tokens=8,
        do_sample=False,
        eos_token_id=sorted(STOPS),
    )
    return [token for token in output[0, len(prompt) :].tolist() if token not in STOPS]


@pytest.mark.parametrize(
    ("architecture", "settings", "kind"),
    [
        ("llama", {}, PackedEngine),
        ("qwen2", {}, PackedEngine),
        ("qwen3", {}, PackedEngine),
        ("gpt2", {}, PackedEngine | GenerateEngine),
        ("mistral", {"sliding_window": 40}, GenerateEngine),
        ("gemma2", {"sliding_window": 40}, GenerateEngine),
        ("bloom", {}, GenerateEngine),
    ],
)
def test_greedy_replies_are_those_of_generate(architecture, settings, kind):
    stock = tiny.model(architecture, **settings)
    engine = make_engine(copy.deepcopy(stock), STOPS)
    assert isinstance(engine, kind)
    asked = prompts(40 if architecture == "llama" else 12)
    assert finish(engine, [Row(p, 8) for p in asked]) == [expected(stock, p) for p in asked]


@pytest.mark.parametrize(("capacity", "every"), [(16, 1000), (300, 1000), (300, 3), (5000, 1)])
def test_replies_do_not_depend_on_room_or_on_arrival(capacity, every):
    engine = make_engine(tiny.model(), STOPS)
    roomy = finish(engine, [Row(p, 8) for p in prompts()])
    engine.reset(capacity)
    assert finish(engine, [Row(p, 8) for p in prompts()], every) == roomy


def test_the_kernel_for_accelerators_agrees_with_the_cpus(monkeypatch):
    engine = make_engine(tiny.model(), STOPS)
    fused = finish(engine, [Row(p, 8) for p in prompts()])
    monkeypatch.setattr(attention, "_fused", attention._portable)
    engine.reset(5000)
    assert finish(engine, [Row(p, 8) for p in prompts()]) == fused


def test_a_kernel_that_merges_wrongly_is_not_used(monkeypatch):
    def in_bits(*arguments):
        output, total = attention._portable(*arguments)
        return output, total / math.log(2)

    monkeypatch.setattr(attention, "_fused", in_bits)
    assert isinstance(make_engine(tiny.model(), STOPS), GenerateEngine)


def test_a_shared_prefix_is_computed_once():
    engine, computed = make_engine(tiny.model(), frozenset()), []
    engine.model.get_input_embeddings().register_forward_hook(
        lambda _, ids, __: computed.append(ids[0].numel())
    )
    finish(engine, [Row((20,) * 300 + (last,), 1) for last in range(30, 60)])
    assert sum(computed) == 300 + 30


def test_samples_follow_the_whole_distribution_and_their_seed():
    stock = tiny.model()
    engine = make_engine(copy.deepcopy(stock), frozenset())
    logits, rows = stock(torch.tensor([[20, 21]])).logits[:, -1], [Row((), 1, 2.0, n) for n in range(4000)]
    draws = [[token] for token in extend(rows, logits.detach().expand(4000, -1), frozenset())]
    shares = (logits[0] / 2).softmax(-1)
    counts = Counter(token for (token,) in draws)
    assert sum(abs(counts[token] / 4000 - share) for token, share in enumerate(shares.tolist())) < 0.25
    assert len(counts) > 100  # `generate` would keep the top 50 unless told otherwise.
    assert finish(engine, [Row((20, 21), 1, 2.0, 7)]) == [draws[7]]


def test_half_precision_runs_on_the_packed_engine():
    engine = make_engine(tiny.model(initializer_range=0.05).to(torch.bfloat16), frozenset())
    assert isinstance(engine, PackedEngine)
    assert {len(output) for output in finish(engine, [Row(p, 3) for p in prompts()])} == {3}
