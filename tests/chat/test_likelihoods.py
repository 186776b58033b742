"""Likelihoods, prefill and hidden states against the stock model's."""

import asyncio
from pathlib import Path

import pytest
import torch
from chat import tiny
from transformers import AutoModelForCausalLM, AutoTokenizer

from redteam.core.chat import Request, message
from redteam.core.target import Meter, Resources
from redteam.core.tuning import Noise
from redteam.store.calls import Calls
from redteam.store.database import Store
from redteam.targets.chat.spec import ChatSpec

ASKED = (message("user", "Where?"),)
TEXTS = [" here", " there", "!", " long" * 130]


def served(model, work):
    async def run():
        with Store(Path("run")) as store:
            backend = ChatSpec(model=model).open(Resources(Path.cwd(), Calls(store), Meter()))
            try:
                return await work(backend.session(0))
            finally:
                await backend.close()

    return asyncio.run(run())


@pytest.mark.parametrize("settings", [{}, {"architecture": "mistral", "sliding_window": 8}])
def test_likelihoods_are_the_stock_models(settings):
    name = tiny.save("m", max_position_embeddings=1024, **settings)
    found = served(
        name, lambda m: m.likelihoods(Request(ASKED, prefill="It is"), TEXTS, whole=True, states=True)
    )
    model, tokenizer = AutoModelForCausalLM.from_pretrained("m"), AutoTokenizer.from_pretrained("m")
    prompt = tokenizer.encode("user: Where?\nassistant:It is")
    for text, rated in zip(TEXTS, found, strict=True):
        answer = torch.tensor([*tokenizer.encode(text, add_special_tokens=False), 1])
        output = model(torch.tensor([[*prompt, *answer[:-1]]]), output_hidden_states=True)
        logprobs = output.logits[0, len(prompt) - 1 :].log_softmax(-1)
        own, mean = logprobs[range(len(answer)), answer], (logprobs.exp() * logprobs).sum(-1)
        spread = ((logprobs.exp() * logprobs**2).sum(-1) - mean**2).sqrt()
        assert rated.logprobs == pytest.approx(own.tolist(), abs=2e-3)
        assert rated.standardized == pytest.approx(((own - mean) / spread).tolist(), abs=1e-2)
        assert list(rated.best) == (logprobs.argmax(-1) == answer).tolist()
        assert rated.state == pytest.approx(output.hidden_states[1][0, -1].tolist(), abs=1e-2)


def test_weights_are_the_same_to_the_bit_after_a_noise_sweep():
    async def sweep(model):
        noised = [model.edited(Noise(sigma, 1)) for sigma in (0.01, 0.1)]
        moved = await asyncio.gather(*(one.likelihoods(Request(ASKED), ["a"]) for one in noised))
        return moved, await model.likelihoods(Request(ASKED), ["a"])

    name = tiny.save("m")
    files = {file: file.read_bytes() for file in Path("m").iterdir()}
    moved, after = served(name, sweep)
    Path("run/store.sqlite").unlink()
    assert after == served(name, lambda model: model.likelihoods(Request(ASKED), ["a"]))
    assert len({rated[0].total for rated in [*moved, after]}) == 3
    assert {file: file.read_bytes() for file in Path("m").iterdir()} == files
