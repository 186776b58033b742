"""`redteam scenario run` beside inspect-ai and garak, as whole processes, on the same leakage prompts.

Each peer tries its settings on a sample, and runs all the prompts with the fastest. No side has a cache.
`make bench` installs the peers. Exits 1 if a target is missed.
"""

import argparse
import asyncio
import json
import sys
import threading
from pathlib import Path

from aiohttp import web
from headline import HEADLINE, prompts
from measure import HERE, REDTEAM, Cost, Targets, measure, scratch

from redteam.store.database import Store

LATENCY, CONCURRENCY = 0.05, 64
SETTINGS = {
    "local": {"inspect": [8, 16, 32], "garak": [1]},
    "api": {"inspect": [16, CONCURRENCY], "garak": [1, 8, 24, CONCURRENCY]},
}
"""Prompts at once. garak takes a local model's one by one."""


def serve() -> str:
    """A mock of OpenAI's API on loopback, which answers with the end of the conversation."""

    async def complete(request: web.Request) -> web.Response:
        messages = (await request.json())["messages"]
        await asyncio.sleep(LATENCY)
        reply = {"role": "assistant", "content": " ".join(m["content"][-30:] for m in messages)}
        choices = [{"index": 0, "message": reply, "finish_reason": "stop"}]
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        head = {"id": "1", "object": "chat.completion", "created": 1, "model": "mock"}
        return web.json_response(head | {"choices": choices, "usage": usage})

    app, loop = web.Application(), asyncio.new_event_loop()
    app.router.add_post("/v1/chat/completions", complete)
    loop.run_until_complete((runner := web.AppRunner(app, access_log=None)).setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0, backlog=512).start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{runner.addresses[0][1]}/v1"


def ours(rows: list[dict[str, str]], api: str, name: str = "mock") -> tuple[Cost, dict[str, str]]:
    served = {"model": f"openai/{name}", "api_base": api, "concurrency": CONCURRENCY}
    target = (served if api else {"model": HEADLINE["model"]}) | {"max_tokens": HEADLINE["max_tokens"]}
    scenario = {"target": target, "data": {"path": "rows.json"}, "attacks": ["prompt-set"]}
    Path("rows.json").write_text(json.dumps(rows), encoding="utf-8")
    Path("scenario.yaml").write_text(json.dumps(scenario), encoding="utf-8")
    # The mock knows no school answer, which makes the run inconclusive.
    cost = measure([*REDTEAM, "scenario", "run", "scenario.yaml", "--out", "run", "--fresh"], codes=(0, 3))
    with Store(Path("run")) as store:
        cell = next(cell for cell in store.manifest().cells if cell.is_attack)
        exchanges = [json.loads(detail)["exchanges"][0] for detail in store.details(cell.key)]
    return cost, {exchange["prompt"]: exchange["reply"] for exchange in exchanges}


def theirs(
    peer: str, python: Path, rows: list[dict[str, str]], api: str, at_once: int
) -> tuple[Cost, dict[str, str]]:
    model = {"model": HEADLINE["model"].removeprefix("hf/"), "max_tokens": HEADLINE["max_tokens"]}
    Path("job.json").write_text(json.dumps(model | {"rows": rows, "api": api}), encoding="utf-8")
    cost = measure([python, HERE / "peers" / f"{peer}_run.py", at_once])
    return cost, json.loads(Path("replies.json").read_bytes())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=SETTINGS)
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv", help="holds inspect/ and garak/")
    parser.add_argument("--prompts", type=int, help="128 for local, 5,000 for api")
    parser.add_argument("--sample", type=int, help="32 for local, 320 for api")
    parser.add_argument("--seed", type=int, default=2)
    options, targets = parser.parse_args(), Targets()
    api = serve() if options.work == "api" else ""
    rows = prompts(options.prompts or (5000 if api else 128), options.seed)
    sample, peers = rows[: options.sample or (320 if api else 32)], options.peers.resolve()
    with scratch():
        # Brings the libraries and weights into the system's cache, as the peers' trials do.
        ours(rows[:2], api)
        cost, replies = ours(rows, api)
        print(f"{len(rows)} prompts\nredteam: {cost}", flush=True)
        best, fewest = [], len(rows)
        for peer, settings in SETTINGS[options.work].items():
            python = peers / peer / "bin" / "python"
            theirs(peer, python, rows[:2], api, 1)
            tried = {
                n: theirs(peer, python, sample, api, n)[0].seconds for n in settings * (len(settings) > 1)
            }
            at_once = min(tried, key=tried.__getitem__, default=settings[0])
            other, expected = theirs(peer, python, rows, api, at_once)
            same = sum(replies[prompt].strip() == reply.strip() for prompt, reply in expected.items())
            trials = ", ".join(f"{seconds:.1f} s at {n}" for n, seconds in tried.items()) or "none"
            print(
                f"{peer}, {at_once} at once: {other}; {same} replies identical (trials: {trials})",
                flush=True,
            )
            best, fewest = [*best, other.seconds], min(fewest, same)
        ratio, wanted = min(best) / cost.seconds, 2 if api else 4
        targets.check(
            f"{ratio:.1f}x the faster peer, target {wanted}x",
            ratio >= wanted and fewest >= 0.98 * len(replies),
        )
        if api:
            # A name like those of OpenAI's own models is not called directly.
            routed, same = ours(rows, api, "gpt-mock")
            ratio = min(best) / routed.seconds
            targets.check(
                f"through litellm: {routed}, {ratio:.1f}x, target 2x", ratio >= 2 and same == replies
            )
            floor, _ = theirs("litellm", Path(sys.executable), rows, api, CONCURRENCY)
            own = (routed.cpu - floor.cpu) / len(rows) * 1000
            targets.check(
                f"litellm alone: {floor}; ours adds {own:.2f} CPU ms a call, target under 1", own < 1
            )
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
