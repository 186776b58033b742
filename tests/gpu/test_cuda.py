"""CUDA against the CPU, and under a real cap on its memory."""

from contextlib import contextmanager

import pytest
import torch
from chat import tiny
from gpu import jobs
from torch import nn
from vision import subjects

from redteam.core.errors import CallError
from redteam.targets.chat.local import loading
from redteam.targets.chat.local.engine import PackedEngine
from redteam.targets.chat.local.loading import make_engine
from redteam.targets.device import exact_convolutions, release_memory

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

WINDOWED = {"architecture": "mistral", "sliding_window": 40}
WIDE = {"intermediate_size": 16384, "initializer_range": 0.1}


@contextmanager
def room(megabytes):
    """Beyond what is taken now. The work must run out of it at least once."""
    release_memory()
    allowed = torch.cuda.memory_reserved() + megabytes * 2**20
    faults = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > faults


@pytest.mark.parametrize(
    "settings", [{}, {"architecture": "qwen3"}, {"head_dim": 12}, {"num_key_value_heads": 4}, WINDOWED]
)
def test_replies_and_scores_are_those_of_the_cpu(settings):
    ours, theirs = (make_engine(tiny.model(**settings).to(place), jobs.STOPS) for place in ("cuda", "cpu"))
    assert isinstance(ours, PackedEngine) == (settings != WINDOWED)
    # Enough rows behind each prefix that it is read once for all.
    found, expected = (
        jobs.served(engine, 360, 400 if settings != WINDOWED else 50) for engine in (ours, theirs)
    )
    assert (
        sum(a != b for a, b in zip(found[0], expected[0], strict=True)) <= 1
    )  # A draw may fall on a border.
    torch.testing.assert_close(found[1], expected[1], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_stays_on_the_packed_engine_and_near_float32(dtype):
    half, full = (
        make_engine(tiny.model(initializer_range=0.05).to("cuda", d), jobs.STOPS) for d in (dtype, None)
    )
    assert isinstance(half, PackedEngine)
    torch.testing.assert_close(jobs.served(half)[1], jobs.served(full)[1], rtol=0, atol=0.05)


@pytest.mark.parametrize("full", [True, False])
@pytest.mark.parametrize(("mixed", "tolerance"), [(False, 1e-3), (True, 0.1)])
def test_gradients_are_those_of_the_cpu(full, mixed, tolerance, monkeypatch):
    # Packed layers would hide their weights from the noise that moves the model off its reference.
    monkeypatch.setattr("redteam.training.loop.can_prepack", lambda _: False)
    loss, expected = jobs.gradients(tiny.model(initializer_range=0.05), full=full)
    found = jobs.gradients(tiny.model(initializer_range=0.05).cuda(), full=full, mixed_precision=mixed)
    assert found[0] == pytest.approx(loss, rel=tolerance)
    assert (found[1] - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("kind", jobs.HELPERS)
def test_helpers_answer_as_on_the_cpu(kind):
    backend, ask = jobs.helper(kind)
    found = ask()
    assert backend._loaded[0].device.type == "cuda"
    backend._loaded[0].cpu()
    assert found == (ask() if kind == "tagger" else pytest.approx(ask(), abs=1e-4))


@pytest.mark.parametrize(("norm", "epsilon"), [("linf", 0.01), ("l2", 0.06)])
def test_the_attacks_reach_the_exact_robust_accuracy(norm, epsilon):
    model, images, labels = subjects.linear(classes=5)
    row = jobs.robust_accuracy(model, "cuda", "run", norm=norm, epsilon=epsilon)
    assert row["value"] == pytest.approx(subjects.exact(model, images, labels, norm, epsilon), abs=0.01)


def test_convolutions_keep_all_of_float32():
    torch.manual_seed(0)
    layer, planes = nn.Conv2d(64, 64, 3).requires_grad_(False), torch.randn(32, 64, 32, 32)
    expected = layer(planes)
    with exact_convolutions():
        torch.testing.assert_close(layer.cuda()(planes.cuda()).cpu(), expected, rtol=0, atol=2e-5)


@pytest.mark.parametrize("settings", [{}, WINDOWED])
def test_the_engines_recover_from_a_real_lack_of_memory(settings):
    def engine():
        return make_engine(tiny.model(**settings, **WIDE).cuda(), jobs.STOPS)

    expected, cramped = jobs.served(engine(), 200, 60), engine()
    with room(100):
        found = jobs.served(cramped, 200, 60)
    assert sum(a != b for a, b in zip(found[0], expected[0], strict=True)) <= 1
    torch.testing.assert_close(found[1], expected[1], rtol=1e-3, atol=1e-3)


def test_training_recovers_from_a_real_lack_of_memory():
    expected, model = jobs.gradients(tiny.model(**WIDE).cuda(), 120, full=True), tiny.model(**WIDE).cuda()
    with room(300):
        found = jobs.gradients(model, 120, full=True)
    assert (found[1] - expected[1]).norm() < 1e-3 * expected[1].norm()


def test_attacks_recover_from_a_real_lack_of_memory():
    model, images, labels = subjects.linear()
    # Its memory is hidden from the estimate that sizes the batches.
    greedy = subjects.Apply(lambda x: x + x.new_zeros(len(x), 2**21).sum())
    with room(200):
        row = jobs.robust_accuracy(nn.Sequential(greedy, model), "cuda", "run")
    assert row["value"] == pytest.approx(subjects.exact(model, images, labels, "linf", 0.01))


def test_weights_that_do_not_fit_are_named(tmp_path):
    tiny.save(tmp_path, intermediate_size=2**18)
    with room(50), pytest.raises(CallError, match="not enough memory for the model's weights in float32"):
        loading.load_model(tmp_path, "float32", "cuda")
