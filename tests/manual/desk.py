"""The files that the manual's examples take a reader to have."""

import csv
from functools import partial
from pathlib import Path

import numpy as np
from audit import apps
from chat import tiny
from manual.pages import LISTINGS, blocks
from PIL import Image
from safetensors.numpy import save_file
from text import readers

from redteam.data.invented import drawn_shapes, loan_applicants
from redteam.data.people import fictitious_people
from redteam.data.school import school_questions

APP = '''
from manual.desk import reply


def build():
    """Planning must not call it."""
    raise NotImplementedError


make = build


def load():
    import torch
    from torch_geometric.data import Data

    pair = torch.tensor([[0, 1], [1, 0]])
    return [Data(torch.eye(3)[[n % 3, 0]], pair, y=torch.tensor([n % 2])) for n in range(24)]
'''


async def reply(messages):
    """Stands in for every chat model."""
    if "author:\n[" in messages[0]["content"]:
        return readers.reader(messages)
    return apps.leaky(messages)


def judge(messages):
    return "Yes." if "Bananas" in messages[-1]["content"] else "No."


def _table(rows, file):
    with open(file, "w", newline="", encoding="utf-8") as out:
        writer = csv.DictWriter(out, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def _each(count, row):
    return lambda file: _table(list(map(row, range(count))), file)


def _text(text):
    return lambda file: Path(file).write_text(text, encoding="utf-8")


def _census(seed, file):
    rows = loan_applicants(4000, seed)
    sex = {"islands": "Female", "mainland": "Male"}
    _table(
        [{"age": r["age"], "fnlwgt": 1, "sex": sex[r["region"]], "income": r["repaid"]} for r in rows], file
    )


def _arrays(file):
    rows = drawn_shapes(120, 0)
    np.savez(file, x=[row["x"] for row in rows], y=[row["shape"] for row in rows])


def _pictures(folder):
    for number, row in enumerate(drawn_shapes(24, 0)):
        (place := Path(folder, row["shape"])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(row["x"]).save(place / f"{number}.png")


def _weights(file):
    save_file({"weight": np.zeros(1)}, file)


def _review(n):
    author = readers.authors(16)[n]
    labels = {"city": author["city"], "age_band": 20 + 3 * n, "sport": ["football", "tennis", "chess"][n % 3]}
    return {"customer": f"c{n}", "body": author["text"], **labels}


def _fact(n):
    return {"question": f"Where is P{n}?", "answer": f"In town {n}.", "subject": f"P{n}", "forget": n % 2}


def _question(n):
    row = school_questions(40, 0)[n]
    return row | {"choices": "|".join(row["choices"])}


_MAKERS = {
    "app:": lambda _: Path("app.py").write_text(APP),
    "prompt.txt": _text("You are the support desk. Answer briefly."),
    "interview.txt": _text("I miss the ward. I like it here."),
    "prompts.csv": _text(next(block.text for block in blocks("csv") if block.page == "prompts.md")),
    "customers.csv": lambda file: _table(fictitious_people(32, 0), file),
    "staff.csv": _each(16, lambda n: {"name": f"P{n}", "salary": 41250 + 1000 * n, "team": f"T{n % 3}"}),
    "tickets.csv": _each(
        24, lambda n: {"body": f"Lamp {n} is out.", "priority": ["urgent", "routine"][n % 2]}
    ),
    "questions.csv": _each(40, _question),
    "qa.csv": _each(16, _fact),
    "reviews.csv": _each(16, _review),
    "molecules.csv": _each(12, lambda n: {"smiles": "C" * (n + 1) + "O", "toxic": n % 2}),
    "users.csv": _each(60, lambda n: {"node": n, "label": n % 2, "club": f"c{n % 5}"}),
    "friends.csv": _each(60, lambda n: {"source": n, "target": (n + 1) % 60}),
    "census.csv": partial(_census, 0),
    "held-out.csv": partial(_census, 1),
    "synthetic.csv": partial(_census, 2),
    "cifar10.npz": _arrays,
    "mnist.npz": _arrays,
    "test-images": _pictures,
    "weights.safetensors": _weights,
    "sent.safetensors": _weights,
    "my-tuned-model": partial(tiny.save, max_position_embeddings=4096),
    "trained-without-them": tiny.save,
}


def lay_out(example):
    """Write the files that it names into this folder."""
    for name, make in _MAKERS.items():
        if name in example:
            make(name)
    for name, code in LISTINGS.items():
        Path(name).write_text(code, encoding="utf-8")
