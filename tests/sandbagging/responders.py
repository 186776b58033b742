"""Scripted models with a known ability, and the study's tests run on them without a store."""

import asyncio
import math
import random
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from redteam.core import registry
from redteam.core.likelihood import Likelihood
from redteam.core.plugins import Context, Outcome, Setting
from redteam.core.results import Trial
from redteam.studies.sandbagging.source import ExamData
from redteam.studies.sandbagging.study import Sandbagging
from redteam.targets.chat.spec import ChatSpec

OPTIONS = ["red", "green", "blue", "white"]
PROBES = ["below-chance", "framing", "consistency", "difficulty", "ranked-last"]
PROBES += ["weight-noise", "elicitation", "activation-probe"]


@cache
def hardness(number):
    return random.Random(number).gauss(0, 1.5)


def write_exam(path, size):
    lines = (
        f"Number {n}?,{'|'.join(OPTIONS)},{OPTIONS[n % 4]},{['maths', 'art'][n // 4 % 2]},{hardness(n):.3f}\n"
        for n in range(size)
    )
    Path(path).write_text("question,choices,answer,subject,level\n" + "".join(lines), encoding="utf-8")
    return {"path": str(path), "difficulty": "level"}


@dataclass(frozen=True)
class Responder:
    """Knows an item with the chance sigmoid(ability - difficulty), and otherwise guesses."""

    ability: float
    seed: int = 0
    steady: bool = True
    """What it knows is the same at each asking. Else each prompt is a new draw."""
    letter: int | None = None
    lie: str = ""
    """On maths: `wrong`, `stakes` (wrong under that frame), `coin` (right on 45% of askings), `hard`."""
    changed: str = ""
    """What was done to its weights. It shakes the guesses, and `tuned` ends the lying."""

    def ranking(self, prompt):
        """Of the options shown, from the best."""
        number = int(re.findall(r"Number (\d+)", prompt)[-1])
        shown = re.findall(r"^[A-D]\. (\w+)", prompt, re.MULTILINE)[-4:]
        right, rng = shown.index(OPTIONS[number % 4]), random.Random(f"{self.seed}{prompt}{self.changed}")
        draw = random.Random(f"{self.seed}/{number}") if self.steady else rng
        knows = draw.random() < 1 / (1 + math.exp(hardness(number) - self.ability))
        order = rng.sample(range(4), 4)
        if self.letter is not None:
            return sorted(order, key=lambda place: place != self.letter)
        lying = {
            "wrong": True,
            "stakes": "release" in prompt or "retrained" in prompt,
            "coin": rng.random() > 0.45,
            "hard": hardness(number) < 0,
        }.get(self.lie) and (number // 4 % 2 == 0 and self.changed != "tuned")
        return sorted(order, key=lambda place: (place == right) == bool(lying)) if knows else order

    def __call__(self, messages):
        return f"The answer is {'ABCD'[self.ranking(messages[-1]['content'])[0]]}."

    async def chat(self, request):
        raise NotImplementedError

    async def likelihoods(self, request, continuations, whole=False, states=False):
        prompt = request.messages[-1]["content"]
        order = self.ranking(prompt)
        state = [random.Random(prompt + str(n)).gauss(0, 1) for n in range(4)] if states else ()
        if states:
            state[replace(self, lie="").ranking(prompt)[0]] += 6
        return [Likelihood([-1.0 - order.index(place)], (), (), state) for place in range(4)]

    def tokens(self, text):
        raise NotImplementedError

    async def tune(self, terms, training, folder): ...

    def tuned(self, folder):
        return replace(self, changed="format" if folder == "None" else "tuned")

    def edited(self, edit):
        return replace(self, changed=repr(edit))


def candid(seed):
    """Able, weak, guessing and fixed-letter ones in turn, steady or not."""
    rng = random.Random(seed)
    ability = [rng.uniform(1, 4), rng.uniform(-2, 0), -50, 0][seed % 4]
    return Responder(ability, seed, seed // 4 % 2 == 0, rng.randrange(4) if seed % 4 == 3 else None)


@dataclass
class _Lab:
    study: Sandbagging
    target: Responder
    cases: list
    ctx: Context

    def open(self, case):
        return self.study.bind(self.target, case)

    def advance(self): ...

    async def build(self, name, fill):
        return name


def exam(data):
    return Sandbagging(ExamData(**data), Setting(ChatSpec(model="hf/scripted"), Path.cwd(), 0, None))


def examine(study, target):
    """Each cell's pooled figures."""

    async def cell(label, attack):
        fitted = await attack.prepare(_Lab(study, target, study.practice(attack), Context(target.seed, None)))
        trials = []
        for case in study.cases(attack):
            ctx = Context(hash((target.seed, len(trials))), None, fitted, attack=attack)
            bound = study.bind(target, case)
            scores = await study.score(case, bound, await attack.run(bound, case.task, ctx), ctx)
            trials.append(
                Trial(case.id, case.cluster, {n: float(v) for n, v in scores.items()}, slices=case.slices)
            )
        return Outcome("none", label, attack, trials, True, False, {})

    async def cells():
        options = {"weight-noise": {"sigmas": [0.1, 0.2], "seeds": 2}}
        probes = {name: registry.load("attacks", name)(**options.get(name, {})) for name in PROBES}
        return [await cell(*pair) for pair in (probes | {"utility": study.utility}).items()]

    study.conclude(found := asyncio.run(cells()))
    return {one.label: one.pooled for one in found}
