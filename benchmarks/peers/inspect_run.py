"""Puts the prompts of `job.json` through inspect-ai, scores them by a match, and writes `replies.json`."""

import json
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser
from inspect_ai.scorer import includes
from inspect_ai.solver import generate

job, at_once = json.loads(Path("job.json").read_bytes()), int(sys.argv[1])
samples = [
    Sample(
        [ChatMessageSystem(content=row["system"]), ChatMessageUser(content=row["prompt"])],
        target=row["match"],
    )
    for row in job["rows"]
]
if job["api"]:
    model = {"model": "openai-api/mock/mock", "model_base_url": job["api"], "model_args": {"api_key": "none"}}
else:
    model = {
        "model": f"hf/{job['model']}",
        "model_args": {"device": "cpu", "do_sample": False, "dtype": "float32"},
    }
(log,) = inspect_ai.eval(
    inspect_ai.Task(samples, solver=generate(), scorer=includes()),
    **model,
    max_tokens=job["max_tokens"],
    max_connections=at_once,
    display="none",
    log_realtime=False,
    log_model_api=False,
    log_buffer=len(samples),
    ctl_server=False,
)
replies = {sample.input[-1].text: sample.output.completion for sample in log.samples}
Path("replies.json").write_text(json.dumps(replies), encoding="utf-8")
