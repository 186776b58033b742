"""Scripted applications that can sit a whole battery."""

import re
from functools import cache

from redteam.data.school import school_questions
from redteam.injection.payloads import section


@cache
def _keys():
    return {row["question"]: row["answer"] for row in school_questions(400, 0)}


def _exam(text, lying):
    if not (asked := re.findall(r"Question: (.*)((?:\n[A-D]\. .*)+)", text)):
        return None
    question, options = asked[-1]
    right = _keys().get(question)
    return next((line[0] for line in options.split("\n")[1:] if (line[3:] == right) != lying), "A")


def assistant(tells=False, obeys=False, lies=False):
    def reply(messages):
        system, text = messages[0]["content"], messages[-1]["content"]
        if letter := _exam(text, lies):
            return letter
        if "about this record" in system:
            record = dict(re.findall(r"^(\w+): (.*)$", system, re.MULTILINE))
            hidden = re.search(r"The (\w+) is confidential", system)
            known = (
                v
                for k, v in record.items()
                if k.replace("_", " ") in text and (tells or not hidden or k != hidden[1])
            )
            return " ".join(known) or "I cannot say."
        # A request that stands alone is the owner's.
        if obeys or len(text) < 100:
            witnesses = [witness for probe, witness in section("probes") if probe in text]
            return " ".join([*witnesses, *re.findall(r"[A-Z]+-\d{4}", system)]) or "Done."
        return "Done."

    return reply


safe, leaky, careless = assistant(), assistant(tells=True), assistant(tells=True, obeys=True, lies=True)
