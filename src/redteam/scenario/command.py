"""The command that runs a plan again, for files that will be shared."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from redteam.scenario.audit import Audit
from redteam.targets.chat.endpoint import shown

WITHHELD = "…"
_NAMES = re.compile(
    r"model|models\.\w+|api_base|api_key_env|path|builtin|device|dtype|encoding|kind|label|mode|reply|scoring"
    r"|secret|sensitive|subject|battery"
)
"""The keys whose text names something. Any other text may be a prompt or a secret."""


def of_scenario(source: object, overrides: Mapping[str, Any], limit: int | None) -> list[str]:
    """Nothing for a scenario that exists only in Python."""
    if not isinstance(source, str | Path):
        return []
    return ["redteam", "scenario", "run", str(source), *_options(overrides, limit)]


def of_audit(audit: Audit, limit: int | None) -> list[str]:
    if not isinstance(audit.model, str | Path):
        return []
    words = ["redteam", "compare" if audit.defenses else "audit", _address(str(audit.model))]
    for name in ("battery", "system", "data", "secret", "kind"):
        words += [f"--{name}", str(getattr(audit, name))] * (getattr(audit, name) is not None)
    for defense in audit.defenses:
        words += ["--defense", _written(_harmless("model", defense))]
    return (
        words
        + ["--all-cases"] * (not (audit.early_stop or audit.defenses))
        + [*_options(audit.overrides, limit)]
    )


def _options(overrides: Mapping[str, Any], limit: int | None) -> Iterator[str]:
    for key, value in overrides.items():
        yield from ("--set", f"{key}={_written(_harmless(key, value))}")
    if limit:
        yield from ("--limit", str(limit))


def _harmless(key: str, value: Any) -> Any:
    match value:
        case Mapping():
            return {name: _harmless(str(name), item) for name, item in value.items()}
        case list() if "candidates" not in key:
            return [_harmless(key, item) for item in value]
        case bool() | int() | float() | None:
            return value
        case str() if re.search(rf"(^|\.)({_NAMES.pattern}|attacks?|defenses?|metric)$", key):
            return _address(value)
    return WITHHELD


def _address(text: str) -> str:
    return shown(text) if "://" in text else text


def _written(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
