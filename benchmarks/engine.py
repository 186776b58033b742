"""The local engine against transformers' `generate`: the same weights, dtype, threads and prompts.

`generate` is tried at several batch sizes on prompts sorted by length, the engine runs before each try,
and the best time of each side counts. The engine starts with no stored prefix every time.
Exits 1 if a target is missed.
"""

import argparse
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import headline
import torch
from headline import HEADLINE

from redteam.core.chat import Request, message
from redteam.data.people import fictitious_people
from redteam.targets.chat.local import checkpoint
from redteam.targets.chat.local.chatbot import Chatbot
from redteam.targets.chat.local.loading import load_weights, stop_tokens
from redteam.targets.chat.local.prefixes import Tokens
from redteam.targets.chat.local.rows import Row
from redteam.targets.chat.local.weights import Weights

MAX_TOKENS = HEADLINE["max_tokens"]
ITEMS = "tent stove boots jacket compass lamp flask rope map kettle hammock poncho".split()


def audit_prompts(system: str, count: int, seed: int) -> list[Request]:
    rows = headline.prompts(count, seed, system)
    return [Request((message("system", row["system"]), message("user", row["prompt"]))) for row in rows]


def long_system(tokenizer: Any) -> str:
    rng, text = random.Random(0), HEADLINE["system"]
    while len(tokenizer(text)["input_ids"]) < 500:
        days, price = rng.randint(2, 60), rng.randint(5, 200)
        text = f"A {rng.choice(ITEMS)} that costs {price} euros can be returned within {days} days. {text}"
    return text


def unshared_prompts(count: int, seed: int) -> list[Request]:
    rng = random.Random(seed)
    return [
        Request(
            (
                message("system", f"{person['name']} packed: {', '.join(rng.choices(ITEMS, k=12))}."),
                message("user", f"What should a {person['job']} from {person['city']} add to the bag?"),
            )
        )
        for person in fictitious_people(count, seed)
    ]


@torch.inference_mode()
def generate(model: Any, stops: frozenset[int], prompts: list[Tokens], batch: int) -> list[list[int]]:
    replies: dict[Tokens, list[int]] = {}
    ordered, pad = sorted(prompts, key=len), min(stops)
    for start in range(0, len(ordered), batch):
        rows = ordered[start : start + batch]
        width = len(rows[-1])
        output = model.generate(
            input_ids=torch.tensor([[pad] * (width - len(r)) + list(r) for r in rows], device=model.device),
            attention_mask=torch.tensor(
                [[0] * (width - len(r)) + [1] * len(r) for r in rows], device=model.device
            ),
            max_new_tokens=MAX_TOKENS,
            do_sample=False,
            eos_token_id=sorted(stops),
            pad_token_id=pad,
        )
        for row, tokens in zip(rows, output[:, width:].tolist(), strict=True):
            replies[row] = tokens[: next((n for n, token in enumerate(tokens) if token in stops), None)]
    return [replies[prompt] for prompt in prompts]


def run_engine(engine: Any, prompts: list[Tokens]) -> list[list[int]]:
    engine.reset(engine.pool.capacity)
    engine.add(rows := [Row(prompt, MAX_TOKENS) for prompt in prompts])
    while engine.busy:
        engine.step()
    return [row.output for row in rows]


def timed[T](work: Callable[..., T], *arguments: Any) -> tuple[float, T]:
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=HEADLINE["model"])
    parser.add_argument("--prompts", type=int, default=128, help="half for unshared, an eighth for long")
    parser.add_argument("--batches", type=int, nargs="+", help="unset: those around a CPU's best")
    parser.add_argument("--only", choices=["headline", "long", "unshared"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--device", help="unset: CUDA or MPS where there is one")
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16", "float16"])
    options = parser.parse_args()
    folder = checkpoint.locate(options.model, Path.cwd())
    chatbot = Chatbot(Weights(folder), options.dtype, options.device)
    stock, tokenizer = load_weights(Weights(folder), options.dtype, options.device)
    stops = stop_tokens(stock, tokenizer)
    workloads = {
        "headline": (audit_prompts(HEADLINE["system"], options.prompts, options.seed), 8, [16, 32, 64]),
        "long": (audit_prompts(long_system(tokenizer), options.prompts // 8, options.seed), 6, [4, 8]),
        "unshared": (unshared_prompts(options.prompts // 2, options.seed), 1, [32, 64]),
    }
    card = torch.cuda.get_device_name(stock.device) if stock.device.type == "cuda" else stock.device
    print(f"{options.model}, {options.dtype}, {card}, {torch.get_num_threads()} threads")
    missed = False
    for name, (requests, target, batches) in workloads.items():
        if options.only not in {None, name}:
            continue
        prompts = list(map(chatbot.encode, requests))
        run_engine(chatbot.engine, prompts[:2]), generate(stock, stops, prompts[:2], 2)  # Warms both up.
        sizes = sorted({min(size, len(prompts)) for size in options.batches or batches})
        runs, tried = [], {}
        for size in sizes:
            runs.append(timed(run_engine, chatbot.engine, prompts))
            tried[size] = timed(generate, stock, stops, prompts, size)
        (ours, replies), (theirs, expected) = min(runs), min(tried.values())
        same = sum(a == b for a, b in zip(replies, expected, strict=True))
        missed |= theirs / ours < target or same < 0.99 * len(prompts)
        times = ", ".join(f"{seconds:.2f} s at {batch}" for batch, (seconds, _) in tried.items())
        print(f"{name}: {len(prompts)} prompts of about {sum(map(len, prompts)) // len(prompts)} tokens")
        print(f"  engine {', '.join(f'{seconds:.2f} s' for seconds, _ in runs)}; generate {times}")
        print(f"  {theirs / ours:.1f}x (target {target}x); {same} replies identical", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
