"""Batteries: fixed, versioned sets of attacks, with the data and the gates that suit them."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from redteam.core import registry
from redteam.core.errors import InputError, suggest
from redteam.core.keys import digest
from redteam.core.settings import Settings, Text
from redteam.scenario.checker import validated
from redteam.scenario.document import read


class Local(Settings):
    max_tokens: PositiveInt | None = None
    data: dict[str, dict[str, Any]] = {}


class Battery(Settings):
    name: Text
    about: str = ""
    kind: Text = "chat"
    default: bool = False
    """It is the one that `audit` picks for its kind."""
    attacks: list[Any] = Field(min_length=1)
    data: dict[str, dict[str, Any]] = {}
    """By study. A scenario's own keys replace these."""
    local: Local = Local()
    """What differs for a model that runs on this machine."""
    gates: list[dict[str, Any]] = []
    wordings: list[Text] = []
    """The bundled files that its attacks take their words from."""

    @cached_property
    def fingerprint(self) -> str:
        words = [registry.bundled_yaml(f"attacks/{name}.yaml") for name in self.wordings]
        return digest(self.model_dump(include={"kind", "attacks", "data", "local", "gates"}), words)[:12]

    @property
    def identity(self) -> dict[str, str]:
        return {"name": self.name, "fingerprint": self.fingerprint}

    @property
    def attack_names(self) -> list[str]:
        return [entry if isinstance(entry, str) else next(iter(entry)) for entry in self.attacks]

    def data_for(self, study: str, local: bool) -> dict[str, Any]:
        return self.data.get(study, {}) | (self.local.data.get(study, {}) if local else {})


@cache
def batteries() -> dict[str, Battery]:
    names = sorted(file.stem for file in registry.bundled("attacks/batteries").glob("*.yaml"))
    return {
        name: Battery(name=name, **registry.bundled_yaml(f"attacks/batteries/{name}.yaml")) for name in names
    }


def find(name: str, folder: Path) -> Battery:
    """A bundled one, or the user's own file."""
    if name in batteries():
        return batteries()[name]
    if not (file := folder / Path(name).expanduser()).is_file():
        raise InputError(f"unknown battery {name!r}; {suggest(name, batteries())}")
    document = read(file)
    try:
        return validated(Battery, document.values)
    except InputError as error:
        raise InputError(*(str(document.locate(problem)) for problem in error.problems)) from None


def not_run(kinds: Sequence[str], run: Sequence[str]) -> Iterator[str]:
    """What else the bundled batteries hold for these kinds of target."""
    left: dict[str, str] = {}
    own = (battery for battery in batteries().values() if battery.kind in kinds)
    for battery in sorted(own, key=lambda battery: -len(battery.attacks)):
        left = dict.fromkeys((name for name in battery.attack_names if name not in run), battery.name) | left
    for name in sorted(set(left.values())):
        yield f"{', '.join(sorted(attack for attack in left if left[attack] == name))}: in the battery {name}"
