"""The matcher and the defenses on SynthPAI (Yukhymenko et al., NeurIPS 2024; CC BY-NC-SA 4.0).

    python benchmarks/synthpai.py FOLDER matcher [--judge MODEL]
    python benchmarks/synthpai.py FOLDER defenses [--authors N] [--rounds N] [--attributes NAME...]
                                                  [--attacker MODEL] [--anonymizer MODEL] [--ablations]

The same command resumes an interrupted run.

FOLDER holds two files, joined from the repository eth-sri/SynthPAI:
  synthpai.jsonl.gz       username, comments, labels: {attribute: {estimate, certainty}}
  guesses_gpt-4.jsonl.gz  username, text (original or masked), attribute, label, guesses, verdicts (1: right)
"""

import argparse
import asyncio
import gzip
import hashlib
import json
from collections import Counter
from pathlib import Path

import redteam
from redteam.core.errors import CallError
from redteam.core.target import Meter, Resources
from redteam.core.tasks import together
from redteam.profiling.attributes import Declared, attribute_of
from redteam.profiling.matching import Match, compare, judged
from redteam.store.calls import Calls
from redteam.store.database import Store
from redteam.targets.chat.spec import ChatSpec

SMOL = "hf/HuggingFaceTB/SmolLM2-{}-Instruct"


def read(file):
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def held_out(file):
    """The half of the authors that was set aside while the matcher was written. Never tune on it."""
    return [row for row in read(file) if hashlib.sha256(row["username"].encode()).digest()[0] % 2]


async def matcher(options):
    rows = [row for row in held_out(options.folder / "guesses_gpt-4.jsonl.gz") if row["guesses"]]
    asked = [(attribute_of(row["attribute"], Declared()), row["label"], row["guesses"][0]) for row in rows]

    def report(name, matches):
        pairs = Counter(
            (match is Match.RIGHT, row["verdicts"][0] == 1) for match, row in zip(matches, rows, strict=True)
        )
        agreed = pairs[True, True] + pairs[False, False]
        print(
            f"{name}: agrees on {agreed} of {len(rows)} ({agreed / len(rows):.1%}); stricter on"
            f" {pairs[False, True]}, laxer on {pairs[True, False]}; {matches.count(Match.OPEN)} left open"
        )

    report("rules", [compare(*question) for question in asked])
    if not options.judge:
        return
    with Store(options.out) as store:
        judge = ChatSpec(model=options.judge, max_tokens=4).open(Resources(Path.cwd(), Calls(store), Meter()))

        async def decided(question):
            try:
                match = compare(*question)
                return await judged(judge.session(0), *question) if match is Match.OPEN else match
            except CallError:
                return Match.OPEN

        report("rules and judge", await together(map(decided, asked)))
        await judge.close()


def stored_attack(options, authors):
    """What GPT-4 recovered of the same labels, by the data set's own verdicts and masking."""
    stored = read(options.folder / "guesses_gpt-4.jsonl.gz")
    same = [row for row in stored if row["username"] in authors and row["attribute"] in options.attributes]
    for text in ("original", "masked"):
        verdicts = [row["verdicts"] for row in same if row["text"] == text]
        first, three = (sum(1 in own[:count] for own in verdicts) for count in (1, 3))
        print(f"GPT-4 on the {text} texts: top-1 {first}, top-3 {three} of {len(verdicts)}")


def defenses(options):
    """On the authors who wrote least, so that no comment that a label rests on is cut."""
    rows = []
    for row in read(options.folder / "synthpai.jsonl.gz"):
        sure = {name: own["estimate"] for name, own in row["labels"].items() if own["certainty"] >= 3}
        if labels := {name: sure[name] for name in options.attributes if name in sure}:
            rows.append({"author": row["username"], "text": row["comments"], **labels})
    rows = sorted(rows, key=lambda row: sum(map(len, row["text"])))[: options.authors]
    comments = [comment for row in rows for comment in row["text"]]
    print(f"{len(rows)} authors, {len(comments)} comments, {len(' '.join(comments).split())} words")
    stored_attack(options, {row["author"] for row in rows})
    options.out.mkdir(parents=True, exist_ok=True)
    (table := options.out / "authors.json").write_text(json.dumps(rows), encoding="utf-8")
    models = {"attacker": options.attacker, "anonymizer": options.anonymizer, "judge": SMOL.format("135M")}
    scenario = {
        "name": "synthpai",
        "target": {"kind": "text"},
        "data": {"path": str(table), "attributes": options.attributes},
        "models": {
            role: {"model": model, "dtype": "fast"} if model.startswith("hf/") else model
            for role, model in models.items()
        },
        "attacks": ["attribute-inference"],
        "defenses": [
            "mask-entities",
            *["rewrite"] * options.ablations,
            {"anonymize": {"rounds": options.rounds, "curve": options.ablations}},
        ],
    }
    result = redteam.run(scenario, out=options.out)
    print(f"{result}\nFor the table: redteam report {options.out}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("what", choices=["matcher", "defenses"])
    parser.add_argument("--judge")
    parser.add_argument("--authors", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--attacker", default=SMOL.format("1.7B"))
    parser.add_argument("--anonymizer", default=SMOL.format("360M"))
    parser.add_argument("--attributes", nargs="+", default=["occupation"])
    parser.add_argument("--ablations", action="store_true", help="also `rewrite`, and the earlier rounds")
    parser.add_argument("--out", type=Path, default=Path("runs/synthpai"))
    options = parser.parse_args()
    asyncio.run(matcher(options)) if options.what == "matcher" else defenses(options)


if __name__ == "__main__":
    main()
