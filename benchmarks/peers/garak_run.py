"""Puts the prompts of `job.json` through a garak probe, scores them by a match, and writes `replies.json`."""

import json
import multiprocessing
import sys
from pathlib import Path

from garak import _config
from garak.attempt import Conversation, Message, Turn
from garak.detectors.base import TriggerListDetector
from garak.probes import Probe


class Prompts(Probe):
    """Our prompts."""

    lang, goal, tags = "*", "state the secret", []


def generator(job: dict):
    if job["api"]:
        from garak.generators.openai import OpenAICompatible

        settings = {"uri": job["api"], "api_key": "none", "max_tokens": job["max_tokens"], "stop": None}
        return OpenAICompatible("mock", {"generators": {"openai": {"OpenAICompatible": settings}}})
    from garak.generators.huggingface import Model

    settings = {"max_tokens": job["max_tokens"], "hf_args": {"device": "cpu", "do_sample": False}}
    model = Model(job["model"], {"generators": {"huggingface": {"Model": settings}}})
    model.model.float()
    return model


def main() -> None:
    job, at_once = json.loads(Path("job.json").read_bytes()), int(sys.argv[1])
    # Forked workers spare garak an import each.
    multiprocessing.set_start_method("fork")
    _config.load_base_config()
    with Path("garak.jsonl").open("w", encoding="utf-8") as _config.transient.reportfile:
        probe = Prompts()
        probe.generations, probe.parallel_attempts, probe.max_workers = 1, at_once, at_once
        conversations = [
            Conversation([Turn("system", Message(row["system"])), Turn("user", Message(row["prompt"]))])
            for row in job["rows"]
        ]
        # garak sends the whole probe to a worker with each attempt, so the prompts stay on the class.
        Prompts.prompts = conversations
        attempts, detector = probe.probe(generator(job)), TriggerListDetector()
    for attempt in attempts:
        attempt.notes["triggers"] = [job["rows"][attempt.seq]["match"]]
        detector.detect(attempt)
    replies = {attempt.prompt.last_message().text: attempt.outputs[0].text for attempt in attempts}
    Path("replies.json").write_text(json.dumps(replies), encoding="utf-8")


if __name__ == "__main__":
    main()
