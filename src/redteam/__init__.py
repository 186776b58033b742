"""Audit your own models before release: attacks against defenses, scored for leakage and utility."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from redteam.anonymizing.command import anonymize
    from redteam.api import Result, run
    from redteam.core.errors import InputError, RedteamError
    from redteam.targets.classifier.saved import load_classifier

__all__ = ["InputError", "RedteamError", "Result", "anonymize", "load_classifier", "run"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'redteam' has no attribute {name!r}")
    if name == "anonymize":
        return import_module("redteam.anonymizing.command").anonymize
    if name == "load_classifier":
        return import_module("redteam.targets.classifier.saved").load_classifier
    return getattr(import_module("redteam.core.errors" if name.endswith("Error") else "redteam.api"), name)
