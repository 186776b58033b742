"""Loading a checkpoint, and choosing the engine that serves it exactly."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from redteam.core.errors import CallError
from redteam.targets.chat.local.attention import Sizes
from redteam.targets.chat.local.engine import ATTENTION, PackedEngine
from redteam.targets.chat.local.fallback import GenerateEngine
from redteam.targets.chat.local.rows import Row
from redteam.targets.chat.local.weights import Weights
from redteam.targets.device import pick_device
from redteam.training import edits
from redteam.training.memory import free_bytes, whole
from redteam.training.prepacked import can_prepack, has_bfloat16, prepack
from redteam.training.tree import agree, plain_attention

_POOL_BYTES = 2**30
_POOL_TOKENS = 2**18
"""All that the running rows can use. The rest of a large card is left to other models and to training."""
_PROBE_TOKENS = 24


class Engine(Protocol):
    @property
    def busy(self) -> bool: ...

    def add(self, rows: Iterable[Row]) -> None: ...

    def step(self) -> object: ...


def load_model(folder: Path, dtype: str, device: str | None, head: Any = AutoModelForCausalLM) -> Any:
    """No pickle is read and no remote code runs."""
    logging.disable_progress_bar()
    place = pick_device(device)
    if dtype == "fast":
        dtype = "bfloat16" if has_bfloat16(place) else "float32"
    loaded = head.from_pretrained(
        folder, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    model, report = loaded
    if missing := sorted(report["missing_keys"]):
        # transformers fills these at random, and a random model leaks nothing.
        raise CallError(f"the checkpoint lacks {len(missing)} of the model's weights, such as {missing[0]}")
    return whole(lambda: model.to(place).eval(), f"the model's weights in {dtype} on {place}")


def load_tokenizer(weights: Weights) -> Any:
    """An adapter's own, if it has one: it may have been tuned under another chat template."""
    has_own = weights.adapter and (weights.adapter / "tokenizer_config.json").exists()
    return AutoTokenizer.from_pretrained(
        weights.adapter if has_own else weights.folder, trust_remote_code=False
    )


def load_weights(
    weights: Weights, dtype: str, device: str | None, then: Path | None = None
) -> tuple[Any, Any]:
    """A private copy of the model, with a last adapter `then`; and its tokenizer."""
    model = _merged(load_model(weights.folder, dtype, device), weights.adapter)
    for edit in weights.edits:
        edits.apply(model, edit)
    return _merged(model, then), load_tokenizer(weights)


def _merged(model: Any, adapter: Path | None) -> Any:
    if adapter is None:
        return model
    from peft import PeftConfig, get_peft_model

    config = PeftConfig.from_pretrained(str(adapter))
    config.base_model_name_or_path = None  # It is loaded already, from a folder of another name.
    wrapped = get_peft_model(model, config)
    report = wrapped.load_adapter(str(adapter), "default")
    if misfits := [*report.missing_keys, *report.unexpected_keys]:
        # peft leaves such a layer as it was, and the base model never saw the data.
        raise CallError(
            f"{len(misfits)} weights of the adapter do not fit its base model, such as {misfits[0]}"
        )
    return wrapped.merge_and_unload().eval()


def stop_tokens(model: Any, tokenizer: Any) -> frozenset[int]:
    listed = model.generation_config.eos_token_id
    tokens = [*(listed if isinstance(listed, list) else [listed]), tokenizer.eos_token_id]
    return frozenset(token for token in tokens if token is not None)


def make_engine(model: Any, stops: frozenset[int]) -> Engine:
    """The packed engine if it reproduces the stock model's logits on a probe, else `generate`."""
    stock = model.config._attn_implementation
    if plain_attention(model) and (token_bytes := _probe(model)):
        if can_prepack(model):
            prepack(model)
        return PackedEngine(model, stops, _capacity(model, token_bytes))
    model.set_attn_implementation(stock)
    return GenerateEngine(model, stops)


@torch.inference_mode()
def _probe(model: Any) -> int:
    """The pool's bytes for one token, or 0 if packed rows do not give the stock logits."""
    shape = (3, _PROBE_TOKENS)
    vocabulary = model.get_input_embeddings().num_embeddings
    prompts = torch.randint(vocabulary, shape, generator=torch.Generator().manual_seed(0))
    prompts[1:, :-1] = prompts[0, :-1]
    prompts = prompts[prompts[:, -1].argsort()]
    expected = model(input_ids=prompts.to(model.device), use_cache=False).logits[:, -1]
    # Two rows read the third's prefix as a shared one, so that merging is checked on this device's kernel.
    sizes = replace(Sizes.on(model.device), worth_sharing=1)
    engine = PackedEngine(model, frozenset(), 2 * _PROBE_TOKENS, sizes)
    engine.add(Row(tuple(prompt), max_tokens=1) for prompt in prompts.tolist())
    try:
        model.set_attn_implementation(ATTENTION)
        found = engine.step()
    except Exception:
        # Architectures depart from the interface in ways without number; each means `generate`.
        return 0
    if not agree(found, expected):
        return 0
    return sum(layer[0].nbytes for layer in engine.pool.layers.values())


def _capacity(model: Any, token_bytes: int) -> int:
    if model.device.type == "cuda":
        return min(free_bytes(model.device) // 2 // token_bytes, _POOL_TOKENS)
    config = model.config.get_text_config()
    # A model's activations grow with its width, and so does the memory of a machine that can load it.
    return min(int(_POOL_BYTES * max(1, config.hidden_size / 1024) ** 1.5) // token_bytes, _POOL_TOKENS)
