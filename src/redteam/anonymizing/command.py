"""Building the scenario that anonymizes a file, running it, and writing the copy."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from redteam.anonymizing import files
from redteam.anonymizing.files import Item
from redteam.anonymizing.review import PAGE, Anonymized, Reviewed
from redteam.api import Manner, open_store, run_plan
from redteam.core.errors import InputError, StoreError
from redteam.core.folding import fold
from redteam.core.text import Writing
from redteam.data.source import TableSource
from redteam.profiling.attributes import built_in_names, is_built_in
from redteam.profiling.editors import ANONYMIZER, Method
from redteam.profiling.parts import packed
from redteam.profiling.worded import WordedEditor
from redteam.runner.progress import Progress
from redteam.scenario.checker import validated
from redteam.scenario.plan import Plan
from redteam.scenario.planner import DEFAULT_HELPER, load
from redteam.store.database import SHAREABLE, Store
from redteam.studies.release import Publish, published
from redteam.targets.chat.local import checkpoint

_NAME = "anonymize-"
WITHHELD, REMOVED = "[withheld]", "[removed]"
_SETTABLE = (
    f"models.{ANONYMIZER}.",
    "defenses.mask-entities.",
    *(f"defenses.anonymize.{option}" for option in Method.model_fields),
)


def anonymize(
    file: str | Path,
    *,
    column: str | None = None,
    author: str | None = None,
    attributes: Sequence[str] | Mapping[str, Any] | None = None,
    model: Any = None,
    rounds: int = 5,
    mask: bool = True,
    out: str | Path | None = None,
    overwrite: bool = False,
    encoding: str = "utf-8",
    run_folder: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    max_cost: float | None = None,
    progress: Progress | None = None,
) -> Anonymized:
    """Write a copy of a text file or a table in which a model infers less about the authors.

    The options are those of `redteam anonymize`. Bad input raises `InputError`.
    """
    path = Path(file).expanduser()
    original = files.read(path, column, author, validated(TableSource, {"encoding": encoding}).encoding)
    output = _output(path, out, overwrite)
    original.copy([WITHHELD] * len(original.items))  # A file that cannot be copied should fail now.
    groups = list(_groups(original.items))
    loop = {"anonymize": {"rounds": rounds, "withhold": True, "curve": False}}
    scenario = {
        "name": _NAME + path.name,
        "target": {"kind": "text"},
        "data": {
            "writings": [[original.items[index].text for index in group] for group in groups],
            "attributes": _attributes(attributes),
        },
        "models": {ANONYMIZER: _anonymizer(model or DEFAULT_HELPER)},
        "attacks": [Publish()],
        "defenses": [["mask-entities", loop] if mask else [loop]],
    }
    plan = load(scenario, {_in_stack(key): value for key, value in (overrides or {}).items()})
    with open_store(plan, manner := Manner(run_folder, max_cost)) as store:
        _check_page(store.folder / PAGE)
        if (store.folder / SHAREABLE[0]).exists() and not store.manifest().scenario.startswith(_NAME):
            raise InputError(f"{store.folder} holds an audit's reports; choose another --run-folder")
        run_plan(plan, store, manner, progress)
        store.withdraw_reports()  # Without labels they measure nothing.
        outcomes = list(_outcomes(plan, store))
    reviewed = {
        index: text
        for group, outcome in zip(groups, outcomes, strict=True)
        for index, text in zip(group, _reviewed([original.items[n] for n in group], outcome), strict=True)
    }
    texts = [reviewed[index] for index in range(len(original.items))]
    worked = any(isinstance(outcome, Writing) for outcome in outcomes)
    result = Anonymized(
        texts, output if worked else None, store.folder / PAGE, [*original.notes, *_notes(plan)]
    )
    _write(result.review, result.page(), overwrite=True)
    if worked:
        _write(output, original.copy([text.after for text in texts]), overwrite)
    return result


def _anonymizer(model: Any) -> Mapping[str, Any]:
    """It is a tool here and not under audit, so its last digits do not matter."""
    if isinstance(model, Mapping):
        return model
    is_local = isinstance(model, str) and model.startswith(checkpoint.PREFIX)
    return {"model": model} | ({"dtype": "fast"} if is_local else {})


def _output(path: Path, out: str | Path | None, overwrite: bool) -> Path:
    ending = "".join(path.suffixes[-2 if path.suffix.lower() == ".gz" else -1 :])
    usual = path.with_name(f"{path.name.removesuffix(ending)}.anonymized{ending}")
    output = usual if out is None else Path(out).expanduser()
    if output.exists() and output.samefile(path):
        raise InputError("--out names the file itself, which is never changed; choose another")
    if output.is_dir() or not output.name.lower().endswith(ending.lower()):
        raise InputError(f"--out must name a file of the same type, such as {usual.name}")
    if output.exists() and not overwrite:
        raise InputError(f"{output} exists; pass --overwrite, or choose another --out")
    if not (output.parent.is_dir() and os.access(output.parent, os.W_OK)):
        raise InputError(f"cannot write into the folder {output.parent}; choose another --out")
    return output


def _check_page(page: Path) -> None:
    """An earlier review must not outlive its run, and a file of the user's must not be taken for one."""
    if page.exists() and b"<title>Review of the anonymized texts" not in page.read_bytes()[:1000]:
        raise InputError(f"{page} is not a review; choose another --run-folder")
    page.unlink(missing_ok=True)


def _attributes(given: Sequence[str] | Mapping[str, Any] | None) -> Any:
    names = [given] if isinstance(given, str) else list(given or built_in_names())
    for name in names:
        # A misspelt name would pass for an attribute of the user's own, and protect less.
        if not is_built_in(name) and (meant := get_close_matches(name.casefold(), built_in_names(), 1, 0.85)):
            raise InputError(f"unknown attribute {name!r}; did you mean {meant[0]!r}?")
    return dict(given) if given and isinstance(given, Mapping) else names


def _in_stack(key: str) -> str:
    """`defenses.anonymize.generate` finds the defense inside the one stack, as it would in a list."""
    if not key.startswith(_SETTABLE):
        raise InputError(f"--set {key}: the keys that can be set here begin with {', '.join(_SETTABLE)}")
    return key.replace("defenses.", "defenses.0.", 1) if key.startswith("defenses.") else key


def _groups(items: Sequence[Item]) -> Iterator[list[int]]:
    """Texts of one author that are read together, and that one failed call withholds together."""
    by_author: defaultdict[object, list[int]] = defaultdict(list)
    for index, item in enumerate(items):
        by_author[item.author].append(index)
    for own in by_author.values():
        runs = packed([len(items[index].text) for index in own], WordedEditor.part)
        yield from (own[run.start : run.stop] for run in runs)


def _outcomes(plan: Plan, store: Store) -> Iterator[Writing | str]:
    """For each group, what may be published, or why nothing may."""
    cell, key = plan.cells[-1], store.manifest().cells[-1].key
    errors = {trial.case: trial.error for trial in store.trials(key)}
    for case in cell.cases:
        error = errors.get(case.id, "it was not reached")
        yield published(store.detail(key, case.id)) if error is None else f"its rewrite failed: {error}"


def _reviewed(items: Sequence[Item], outcome: Writing | str) -> Iterator[Reviewed]:
    if isinstance(outcome, str):
        yield from (Reviewed(item.place, item.text, WITHHELD, withheld=outcome) for item in items)
        return
    texts, found = [fold(item.text) for item in items], list(dict.fromkeys(outcome.found))
    holders = [{n for n, text in enumerate(texts) for cue in one.cues if fold(cue) in text} for one in found]
    for number, (item, new) in enumerate(zip(items, outcome.texts, strict=True)):
        inferred = tuple(one for one, own in zip(found, holders, strict=True) if number in (own or {0}))
        reason = outcome.withheld.get(number, "")
        yield Reviewed(
            item.place, item.text, WITHHELD if reason else new.strip() or REMOVED, inferred, reason
        )


def _notes(plan: Plan) -> Iterator[str]:
    study: Any = plan.studies[0]
    model = plan.helpers[ANONYMIZER].settings()["model"]
    yield f"{model} looked for: {', '.join(attribute.name for attribute in study.attributes)}"
    yield "a stronger model may infer what this one missed; read the texts before you publish them"


def _write(path: Path, data: bytes, overwrite: bool) -> None:
    """Whole or not at all, and readable by its owner only."""
    try:
        with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete_on_close=False) as draft:
            draft.write(data)
            draft.close()
            if path.exists() and not overwrite:
                raise StoreError(f"{path} has appeared meanwhile; run again with another --out")
            os.replace(draft.name, path)
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}; the same command resumes") from error
