"""The studies that a scenario's plugins call for, each built from its own part of `data`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from redteam.core import registry
from redteam.core.errors import ForeignDataError, InputError, Key, Problem, suggest
from redteam.core.plugins import Setting, Study
from redteam.core.settings import Settings
from redteam.scenario.checker import Checker, validated
from redteam.scenario.entries import Entry

type Types = Mapping[str, type[Study[Any]]]


def types_of(entries: Sequence[Entry[Any]], check: Checker) -> dict[str, type[Study[Any]]]:
    studies: dict[str, type[Study[Any]]] = {}
    for entry in (entry for entry in entries if entry.plugin.study):
        with check.at(*entry.key):
            studies[entry.plugin.study] = registry.load("studies", entry.plugin.study)
    hosted = {name for study in studies.values() for name in study.hosts}
    return {name: study for name, study in studies.items() if name not in hosted}


def unknown_keys(written: Mapping[str, Any], studies: Types) -> list[Problem]:
    known = {name: None for study in studies.values() for name in study.Data.model_fields}
    strange = (key for key in written if key not in known and not _is_section(written, key, studies))
    return [Problem(f"unknown key; {suggest(key, [*known, *studies])}", ("data", key)) for key in strange]


def _is_section(written: Mapping[str, Any], key: str, studies: Types) -> bool:
    # The agent study has a key of its own name.
    return (
        key in studies and key not in studies[key].Data.model_fields and isinstance(written.get(key), Mapping)
    )


def data_of(name: str, written: Mapping[str, Any], studies: Types, beneath: Mapping[str, Any]) -> Settings:
    """A study takes the keys that it knows, and over them those under its own name."""
    model, own = studies[name].Data, written[name] if _is_section(written, name, studies) else {}
    given = {key: value for key, value in written.items() if key in model.model_fields} | dict(own)
    # A battery's generated data set gives way to the user's file.
    beneath = {key: value for key, value in beneath.items() if key != "builtin" or "path" not in given}
    try:
        return validated(model, beneath | given)
    except InputError as error:
        placed = (p.under(name) if p.key and p.key[0] in own else p for p in error.problems)
        raise InputError(*(problem.under("data") for problem in placed)) from None


def build(
    wanted: Mapping[str, tuple[type[Study[Any]], Settings]], setting: Setting, target: Key, check: Checker
) -> dict[str, Study[Any]]:
    """A study that the table is not meant for uses its generated data, so long as another reads the table."""
    built: dict[str, Study[Any]] = {}
    errors: dict[str, InputError] = {}

    def construct(study: type[Study[Any]], data: Settings) -> Study[Any]:
        record = next((one.record for one in built.values() if one.record), None)
        if record and not (getattr(data, "path", None) and study.reads_slots):
            return study(data, replace(setting, target=setting.target.with_record(record)))
        return study(data, setting)

    for name, (study, data) in sorted(wanted.items(), key=lambda item: not item[1][0].holds_record):
        try:
            built[name] = construct(study, data)
        except InputError as error:
            errors[name] = error
            if study.holds_record and not isinstance(error, ForeignDataError):
                break  # The others would only complain of the slots that it left unfilled.
    is_read = any("path" in study.Data.model_fields for study in built.values())
    for name, refusal in errors.items():
        if is_read and isinstance(refusal, ForeignDataError):
            study, data = wanted[name]
            with check.at():
                built[name] = construct(study, data.model_copy(update={"path": None, "builtin": None}))
                note = f"{name} ran on generated data: the table has none of its columns"
                built[name].notes = [*built[name].notes, note]
        else:
            check.extend(_rooted(problem, target) for problem in refusal.problems)
    return {name: built[name] for name in wanted if name in built}


def _rooted(problem: Problem, target: Key) -> Problem:
    return replace(problem, key=(*target, *problem.key[1:])) if problem.key[:1] == ("target",) else problem
