"""Audit your own models before release: attacks against defenses, scored for leakage and utility."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from redteam.anonymizing.command import anonymize
    from redteam.api import Result, audit, compare, run
    from redteam.core.errors import InputError, RedteamError
    from redteam.report.diff import diff
    from redteam.targets.classifier.saved import load_classifier

__all__ = [
    "InputError",
    "RedteamError",
    "Result",
    "anonymize",
    "audit",
    "compare",
    "diff",
    "load_classifier",
    "run",
]
_HOMES = {
    "InputError": "core.errors",
    "RedteamError": "core.errors",
    "anonymize": "anonymizing.command",
    "diff": "report.diff",
    "load_classifier": "targets.classifier.saved",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'redteam' has no attribute {name!r}")
    return getattr(import_module(f"redteam.{_HOMES.get(name, 'api')}"), name)
