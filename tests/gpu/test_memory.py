"""Running out of memory, on any machine: a hook raises where a small card would."""

import copy
import weakref

import pytest
import torch
from chat import tiny
from gpu import jobs
from vision import subjects

from redteam.core.errors import CallError, InputError
from redteam.targets.chat.local.loading import make_engine
from redteam.targets.device import exact_convolutions, pick_device
from redteam.training import memory
from redteam.training.memory import Limit


@pytest.fixture(autouse=True)
def _no_collection(monkeypatch):
    """It takes longer than all the rest, with torch and transformers imported."""
    monkeypatch.setattr(memory.gc, "collect", lambda: None)


def cramp(module, too_much):
    """Returns the list of the faults raised."""
    faults = []

    def check(_, inputs):
        if too_much(inputs[0]):
            faults.append(inputs[0].shape)
            raise torch.OutOfMemoryError("CUDA out of memory")

    module.register_forward_pre_hook(check)
    return faults


@pytest.mark.parametrize(
    "fault",
    [
        torch.OutOfMemoryError,
        MemoryError,
        lambda: RuntimeError("MPS backend out of memory"),
        lambda: RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_a_batch_halves_until_it_fits_and_frees_its_tensors_first(fault):
    sizes, held = [], weakref.WeakSet()

    def work(items):
        assert not held
        held.add(tensor := torch.tensor(items))
        sizes.append(len(items))
        if len(items) > 3:
            raise fault()
        return (2 * tensor).tolist()

    assert Limit(1000, "one").map(work, range(10)) == list(range(0, 20, 2))
    assert sizes == [10, 5, 2, 2, 2, 2, 2]


def test_what_can_never_fit_is_named_and_other_faults_pass_through():
    limit = Limit(8, "one image")
    with pytest.raises(CallError, match="not enough memory for one image; free some"):
        limit.run(lambda: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(RuntimeError, match="size"):
        limit.run(lambda: torch.ones(2) + torch.ones(3))
    assert limit.most == 8


@pytest.mark.parametrize("settings", [{}, {"architecture": "mistral", "sliding_window": 40}])
@pytest.mark.parametrize("when", ["large", "late"])
def test_both_engines_give_the_same_replies_in_less_memory(settings, when):
    replies, scores = jobs.served(make_engine(tiny.model(**settings), jobs.STOPS))
    engine = make_engine(tiny.model(**settings), jobs.STOPS)
    calls = iter(range(10**6))
    too_much = {"large": lambda x: x[..., 0].numel() > 100, "late": lambda _: next(calls) in {4, 6}}[when]
    faults = cramp(engine.model.model.norm, too_much)
    found = jobs.served(engine)
    assert faults
    assert found[0] == replies
    torch.testing.assert_close(found[1], scores, rtol=1e-4, atol=1e-4)


def test_training_has_the_same_gradient_after_faults_forwards_and_backwards():
    expected, model, passes = jobs.gradients(tiny.model(), full=True), tiny.model(), []
    faults = cramp(model.model.norm, lambda x: x.shape[1] > 100)

    def halfway(_):
        passes.append(None)
        if len(passes) == 2:
            raise torch.OutOfMemoryError

    model.model.layers[0].input_layernorm.weight.register_hook(halfway)
    found = jobs.gradients(model, full=True)
    assert faults
    assert len(passes) > 2
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("kind", jobs.HELPERS)
def test_helpers_read_every_window_in_less_memory(kind):
    backend, ask = jobs.helper(kind)
    expected, backend._windows.most = ask(), 64
    faults = cramp(backend._loaded[0].get_input_embeddings(), lambda ids: len(ids) > 3)
    assert ask() == (expected if kind == "tagger" else pytest.approx(expected, abs=1e-5))
    assert faults


def test_a_classifier_is_attacked_as_hard_in_less_memory():
    model, images, labels = subjects.linear(count=24)
    faults = cramp(cramped := copy.deepcopy(model), lambda x: len(x) > 3)
    row = jobs.robust_accuracy(cramped, "cpu", "run")
    assert faults
    assert (row["value"], row["errors"]) == (
        pytest.approx(subjects.exact(model, images, labels, "linf", 0.01)),
        0,
    )


def test_a_missing_device_is_named_with_the_fix():
    with pytest.raises(InputError, match="cuda:99 cannot be used; name another `device`"):
        pick_device("cuda:99")


def test_a_programs_own_precision_is_put_back():
    cudnn = torch.backends.cudnn
    with exact_convolutions():
        assert (cudnn.allow_tf32, cudnn.deterministic) == (False, True)
    assert (cudnn.allow_tf32, cudnn.deterministic) == (True, False)
