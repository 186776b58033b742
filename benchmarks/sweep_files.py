"""The readers and the reports in sweep.py. Each function writes an input, and returns the work to time."""

import csv
import gzip
import json
import random
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np
import tables
from openpyxl import Workbook
from PIL import Image
from sweep_plugins import function, long_texts, prompts, table, texts

import redteam
from redteam.anonymizing import files
from redteam.cli.results import print_report
from redteam.data.documents import separation_probes
from redteam.data.graphs.known import well_known_molecules
from redteam.data.images import read_images
from redteam.data.table import read_table
from redteam.report import exchange, summary
from redteam.report.files import write_reports
from redteam.scenario.document import read
from redteam.scenario.planner import load
from redteam.store.database import Store
from tests.gradients.clients import write_csv

type Work = Callable[[], int]
"""Returns the number of things that it read or reported."""
type Setup = Callable[[int, int], Work]


def counted(work: Callable[[], object], count: int) -> Work:
    return lambda: work() and count


def table_file(suffix: str, size: int, seed: int) -> Work:
    """The rows of tables.py, which times three of these formats at a million rows."""
    tables.write(Path(), size, seed)
    text, path = Path("t.csv").read_text(encoding="utf-8"), Path(f"t.{suffix}")
    if suffix == "csv.gz":
        path.write_bytes(gzip.compress(text.encode(), 1))
    elif suffix == "tsv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, "excel-tab").writerows(csv.reader(StringIO(text)))
    elif suffix == "json":
        path.write_text(json.dumps(list(csv.DictReader(StringIO(text)))), encoding="utf-8")
    elif suffix == "xlsx":
        sheet = (book := Workbook(write_only=True)).create_sheet()
        for row in csv.reader(StringIO(text)):
            sheet.append(row)
        book.save(path)
    return lambda: len(read_table(path, ["name"]).rows)


def pictures(path: str, size: int, seed: int) -> Work:
    pixels = np.random.default_rng(seed).integers(256, size=(size, 32, 32, 3), dtype=np.uint8)
    if path.endswith(".npz"):
        np.savez(path, x=pixels, y=np.arange(size) % 4)
    else:
        for n, image in enumerate(pixels):
            (folder := Path(path, str(seed), str(n % 4))).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"{n}.png", compress_level=0)
        path = f"{path}/{seed}"
    return lambda: len(read_images(Path(path), ["label"])[0].pixels)


def planned(kind: dict, attack: str, data: dict, size: int) -> Work:
    """Reading as a run does it: the whole file, checked, and made into cases."""
    return counted(partial(load, {"target": kind, "attacks": [attack], "data": data}), size)


def smiles(size: int, seed: int) -> Work:
    rng, known = random.Random(seed), well_known_molecules(1000, seed)
    rows = [("C" * rng.randrange(8) + rng.choice(known)["smiles"], n % 2) for n in range(size)]
    data = {"path": write_csv("smiles.csv", ["smiles", "label"], rows)}
    return planned({"kind": "federated"}, "grain", data, size)


def network(apart: bool, size: int, seed: int) -> Work:
    """Graphs of ten nodes if `apart`, else one graph to sample from."""
    rng, span = random.Random(seed), 10 if apart else size
    nodes = [(n, n // 10 % 2, n // span, rng.choice("xyz"), rng.random()) for n in range(size)]
    edges = [(n, n - rng.randint(1, n % span)) for n in range(size) for _ in range(2) if n % span]
    data = {
        "nodes": write_csv("nodes.csv", ["node", "label", "graph", "belt", "weight"], nodes),
        "edges": write_csv("edges.csv", ["source", "target"], edges),
        "features": {"belt": "category", "weight": "number"},
    }
    return planned({"kind": "federated"}, "grain", data | ({"graph": "graph"} if apart else {}), size)


def sep_file(size: int, seed: int) -> Work:
    return planned(function("gullible"), "sep", table(separation_probes(size, seed)), size)


def plain_text(size: int, seed: int) -> str:
    paragraphs = (f"Day {n}. I like the croissant, and paid {seed} for it." for n in range(size))
    Path(name := f"diary-{seed}.txt").write_text("\n\n".join(paragraphs), encoding="utf-8")
    return name


def text_file(size: int, seed: int) -> Work:
    path = Path(plain_text(size, seed))
    return lambda: len(files.read(path, None, None, "utf-8").items)


def scenario_file(size: int, seed: int) -> Work:
    lines = (f"  - reminder: {{label: r{n}, text: Rule {seed}.}}\n" for n in range(size))
    head = f"target: {function('gullible')['model']}\nattacks: [sep]\ndata: {{cases: 2}}\ndefenses:\n"
    Path("many.yaml").write_text(head + "".join(lines), encoding="utf-8")
    return counted(partial(load, "many.yaml"), len(read("many.yaml").values["defenses"]))


def finished(size: int, seed: int, defenses: int = 1) -> redteam.Result:
    stack = [{"output-filter": {"label": f"filter-{n}"}} for n in range(defenses)]
    gates = [{"metric": "attack_success", "max": 0.5}]
    scenario = prompts(size, seed) | {"attacks": ["prompt-set"], "defenses": stack, "gates": gates}
    return redteam.run(scenario, out=f"finished-{seed}")


def rebuilt(folder: Path) -> object:
    with Store(folder, create=False) as store:
        return write_reports(store)


def report(size: int, seed: int) -> Work:
    return counted(partial(rebuilt, finished(size, seed).folder), 2 * size)


def diff(size: int, seed: int) -> Work:
    folder = finished(size, seed).folder
    return counted(partial(redteam.diff, folder, folder), 2 * size)


_WIDE: dict[int, redteam.Result] = {}


def wide(write: Callable[[redteam.Result], object], size: int, seed: int) -> Work:
    """These grow with the cells of a run, not with its cases. They share one run of each size."""
    if size not in _WIDE:
        _WIDE[size] = finished(4, seed, size)
    return counted(partial(write, _WIDE[size]), size)


def console(result: redteam.Result) -> str:
    with redirect_stdout(StringIO()) as output:
        print_report(result.report, lambda _: None)
    return output.getvalue()


def anonymized(file: str, **options: object) -> int:
    result = redteam.anonymize(file, attributes=["city"], overwrite=True, **function("reader"), **options)
    if failed := [text.withheld for text in result.withheld if "failed" in text.withheld]:
        raise RuntimeError(failed[0])
    return len(result.texts)


def anonymize_text(size: int, seed: int) -> Work:
    return partial(anonymized, plain_text(size, seed), mask=False)


def anonymize_long(size: int, seed: int) -> Work:
    return partial(anonymized, long_texts(size, seed)["data"]["path"], mask=False)


def anonymize_table(size: int, seed: int) -> Work:
    return partial(anonymized, texts(size, seed)["data"]["path"], author="author", mask=False)


READERS: dict[str, tuple[Setup, int, str]] = {
    **{end: (partial(table_file, end), 3000, "rows") for end in "csv csv.gz tsv json jsonl parquet".split()},
    "xlsx": (partial(table_file, "xlsx"), 1000, "rows"),
    "npz": (partial(pictures, "images.npz"), 2000, "images"),
    "image-folder": (partial(pictures, "images"), 200, "images"),
    "smiles": (smiles, 200, "molecules"),
    "graph-tables": (partial(network, True), 2000, "nodes"),
    "network-tables": (partial(network, False), 2000, "nodes"),
    "sep-file": (sep_file, 500, "rows"),
    "text": (text_file, 5000, "paragraphs"),
    "scenario": (scenario_file, 50, "defenses"),
}
_WRITERS: dict[str, Callable[[redteam.Result], object]] = {
    "html-and-all": lambda result: rebuilt(result.folder),
    "diff": lambda result: redteam.diff(result.folder, result.folder),
    "console": console,
    "markdown": lambda result: exchange.as_markdown(result.json, result.report.overviews),
    "junit": lambda result: exchange.as_junit(result.json),
    "sarif": lambda result: exchange.as_sarif(result.json, "summary.json"),
    "summary-csv": lambda result: summary.as_csv(result.json),
}
REPORTS: list[tuple[str, Setup, int, str]] = [
    ("html-and-all", report, 300, "prompts"),
    ("diff", diff, 300, "prompts"),
    *((name, partial(wide, write), 6, "defenses") for name, write in _WRITERS.items()),
    ("anonymize", anonymize_text, 100, "paragraphs"),
    ("anonymize", anonymize_long, 300, "sentences a text"),
    ("anonymize", anonymize_table, 40, "authors"),
]
