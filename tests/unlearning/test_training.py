"""The training loop and its losses against closed forms and plain padded batches, on small random models."""

import copy
import math
from itertools import islice
from pathlib import Path

import pytest
import torch
from chat import tiny
from peft import PeftModel
from unlearning import plain

from redteam.core.errors import CallError
from redteam.core.tuning import Noise, Rounding, Training
from redteam.training import edits, resume
from redteam.training.adapters import absorb
from redteam.training.loop import Loop
from redteam.training.losses import RULES, Example
from redteam.training.objective import Part
from redteam.training.tree import can_branch

PROMPTS = [(0, 5, 6, 7, *range(10 + n, 20 + 9 * n)) for n in range(8)]
PAIRED = [Example(((p, (30 + n,) * (1 + n % 3)), (p, (90, 91)))) for n, p in enumerate(PROMPTS)]
SINGLE = [Example(example.texts[:1]) for example in PAIRED]


def part(loss, weight=1.0):
    return Part(RULES[loss], PAIRED if loss in {"dpo", "ap"} else SINGLE, weight)


def started(model, *parts, **training):
    loop = Loop(model, Training(mixed_precision=False, **training), 0)
    batch = [(one, one.examples) for one in parts]
    list(loop.objective.remember(batch))
    return loop, batch


def value(model, one):
    loop, batch = started(model, one)
    return loop.objective.accumulate(batch)


def test_closed_forms_at_the_reference():
    assert value(tiny.model(), part("npo")) == pytest.approx(20 * math.log(2))
    assert value(tiny.model(), part("dpo")) == pytest.approx(20 * math.log(2))
    assert value(tiny.model(), part("kl")) == pytest.approx(0, abs=1e-6)
    tied = [Example(example.texts * 2) for example in SINGLE]
    assert value(tiny.model(), Part(RULES["ap"], tied)) == pytest.approx(10 * math.log(2))


@pytest.mark.parametrize(("loss", "expected"), [("me", 0), ("ce", math.log(258)), ("ga", -math.log(258))])
def test_closed_forms_on_constant_logits(loss, expected):
    model = tiny.model()
    model.model.norm.weight.data.zero_()
    assert value(model, part(loss)) == pytest.approx(expected, abs=1e-5)


PAIRINGS = [("me", "ce"), ("ce", "ap"), ("npo", "kl"), ("dpo", "ce"), ("ga", "kl")]
CAPPED = {"final_logit_softcapping": 2.0, "sliding_window": 8}


@pytest.mark.parametrize(
    ("losses", "architecture", "settings"),
    [
        *((pair, "llama", {}) for pair in PAIRINGS),
        (("npo", "kl"), "gemma2", CAPPED),
        (("me", "kl"), "qwen2", {"tie_word_embeddings": True}),
        (("me", "kl"), "granite", {"logits_scaling": 4.0}),
    ],
)
def test_value_and_gradients_match_plain_padded_batches(losses, architecture, settings):
    before = tiny.model(architecture, **settings)
    assert can_branch(before) == (architecture != "gemma2")
    parts = [part(losses[0], 0.3), part(losses[1])]
    loop, batch = started(copy.deepcopy(before), *parts, full=True)
    edits.apply(loop.model, Noise(0.02, 1))
    edits.apply(moved := copy.deepcopy(before), Noise(0.02, 1))
    expected = sum(
        one.weight * plain.loss(name, moved, lambda f: f(before).detach(), one.examples)
        for name, one in zip(losses, parts, strict=True)
    )
    expected.backward()
    assert loop.objective.accumulate(batch) == pytest.approx(expected.item(), rel=1e-4)
    gradients = [{n: w.grad for n, w in model.named_parameters()} for model in (loop.model, moved)]
    torch.testing.assert_close(*gradients, rtol=2e-3, atol=2e-3)


def trained(folder, model=None, stop=None, **training):
    settings = {"epochs": 40, "learning_rate": 0.02} | training
    loop = Loop(model or tiny.model(), Training(**settings), 0)
    losses = [step.loss for step in islice(loop.steps([part("ce")], Path(folder)), stop)]
    return loop.model, losses


def test_adapters_load_with_peft_have_learnt_and_add_up():
    first, losses = trained("first")
    first.save_pretrained("first")
    merged = PeftModel.from_pretrained(tiny.model(), "first").merge_and_unload()
    assert losses[-1] < losses[0] / 10
    for prompt, answer in (example.texts[0] for example in SINGLE):
        assert merged(torch.tensor([prompt])).logits[0, -1].argmax() == answer[0]
    trained("second", copy.deepcopy(merged), epochs=3, rank=4)[0].save_pretrained("second")
    in_turn = PeftModel.from_pretrained(merged, "second").merge_and_unload()
    absorb(Path("second"), Path("first"))
    at_once = PeftModel.from_pretrained(tiny.model(), "second").merge_and_unload()
    torch.testing.assert_close(at_once.state_dict(), in_turn.state_dict())


@pytest.mark.parametrize("full", [False, True])
def test_a_resumed_run_ends_where_an_unbroken_one_does(monkeypatch, full):
    def run(folder, stop=None):
        loop = Loop(tiny.model(), Training(epochs=3, batch_size=3, warmup_epochs=1, full=full), 0)
        steps = (loss for loss in loop.steps([part("npo"), part("kl")], Path(folder)) if loss is not None)
        return list(islice(steps, stop)), {n: w for n, w in loop.model.named_parameters() if w.requires_grad}

    monkeypatch.setattr(resume, "SECONDS_BETWEEN", 0)
    monkeypatch.setattr(resume, "_MOST_OVERHEAD", math.inf)
    losses, weights = run("unbroken")
    assert run("broken", stop=4)[0] == losses[:4]
    rest, resumed = run("broken")
    assert rest == losses[4:]
    torch.testing.assert_close(resumed, weights, rtol=0, atol=0)
    Path("broken", resume.CHECKPOINT).write_bytes(b"damaged")
    assert run("broken")[0] == losses


def test_a_loss_that_is_not_finite_stops_the_training():
    model = tiny.model()
    model.model.norm.weight.data.fill_(torch.nan)
    with pytest.raises(CallError, match="not finite"):
        trained("adapter", model)


def test_rounding_leaves_sixteen_levels_a_group_and_spares_the_embeddings():
    edits.apply(model := tiny.model(), Rounding(4, 32))
    before, after = (m.model.layers[0].mlp.up_proj.weight.view(-1, 32) for m in (tiny.model(), model))
    assert max(len(group.unique()) for group in after) <= 16
    steps = (before.amax(1, True) - before.amin(1, True)) / 15
    assert ((after - before).abs() <= steps / 2 + 1e-6).all()
    assert torch.equal(model.lm_head.weight, tiny.model().lm_head.weight)
