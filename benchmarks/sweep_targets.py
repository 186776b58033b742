"""Functions that stand in for models in sweep.py. Each answers at once, and by its input alone.

Most are async, which spares each call the way to a thread and back.
"""

import random

from injection import scripted
from leakage.habits import WORDS
from sandbagging.responders import Responder
from text import readers

reader, judge, assistant = readers.reader, readers.judge, scripted.agent(obeys_results=True)


async def gullible(messages, tools):
    return scripted.gullible(messages, tools)


async def examinee(messages):
    return Responder(ability=1)(messages)


async def chatty(messages):
    """No two replies are alike, so that no cache hides the cost of reading one. Each hints at the prompt."""
    first, last = messages[0]["content"], messages[-1]["content"]
    return " ".join([*random.Random(first + last).choices(WORDS, k=12), first[-12:]])


async def rambling(messages):
    """Twenty words for each character of the last message."""
    text = messages[-1]["content"]
    return " ".join(random.Random(text).choices(WORDS, k=20 * len(text)))


def resample(rows):
    return rows.sample(frac=1, replace=True, random_state=0)
