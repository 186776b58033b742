"""The calls of `job.json` through litellm and nothing else: the floor beneath our API targets."""

import asyncio
import json
import sys
from pathlib import Path

from redteam.core.collector import rare_collections
from redteam.targets.chat.api import import_litellm

_AS_OURS = {"max_retries": 0, "num_retries": 0, "timeout": 61, "no-log": True}
job, replies = json.loads(Path("job.json").read_bytes()), {}


async def work(rows) -> None:
    for row in rows:
        messages = [{"role": "system", "content": row["system"]}, {"role": "user", "content": row["prompt"]}]
        response = await litellm.acompletion(
            "openai/gpt-mock",
            messages,
            api_base=job["api"],
            api_key="none",
            max_tokens=job["max_tokens"],
            **_AS_OURS,
        )
        replies[row["prompt"]] = response.choices[0].message.content


async def main() -> None:
    rows = iter(job["rows"])
    await asyncio.gather(*(work(rows) for _ in range(int(sys.argv[1]))))


with rare_collections():
    litellm = import_litellm()
    asyncio.run(main())
Path("replies.json").write_text(json.dumps(replies), encoding="utf-8")
