"""A plan from the command line's arguments, and its description."""

import re
from collections.abc import Sequence
from typing import Any

from redteam.cli.terminal import print_json, say
from redteam.core.errors import InputError
from redteam.core.target import TargetSpec
from redteam.scenario.document import parse
from redteam.scenario.plan import Plan


def defense_of(text: str) -> Any:
    """A name, a stack as a+b, or an entry in YAML."""
    if re.fullmatch(r"[\w+/:.-]+", text):
        return text.split("+") if "+" in text else text
    return parse(text, "--defense")[0]


def overrides_of(settings: Sequence[str] | None) -> dict[str, object]:
    overrides = {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError("--set takes KEY=VALUE, such as --set target.max_tokens=64")
        overrides[key] = parse(value, f"--set {key}")[0]
    return overrides


def _target(plan: Plan, spec: TargetSpec[Any]) -> dict[str, Any]:
    cells = [cell for cell in plan.cells_of(spec) if not cell.control]
    # Every defense faces the same cases, so those of one cell are built and counted.
    alike = {(cell.study, cell.attack.label): cell for cell in cells}
    own = {key: cell.own_calls() for key, cell in alike.items()}
    calls = sum(cell.most_calls(own[cell.study, cell.attack.label]) for cell in cells)
    return {
        "name": spec.name,
        "attacks": {cell.attack.label: len(cell.cases) for cell in alike.values() if not cell.honest},
        "defenses": list(dict.fromkeys(cell.stack.label for cell in cells)),
        "most_calls": calls,
        "most_cost": spec.most_cost(calls),
    }


def described(plan: Plan) -> dict[str, Any]:
    return {
        "scenario": plan.name,
        "battery": plan.battery and plan.battery.identity,
        "fingerprint": plan.fingerprint,
        "targets": [_target(plan, spec) for spec in plan.targets],
        "models": {role: spec.settings()["model"] for role, spec in plan.helpers.items()},
        "gates": [gate.model_dump(exclude_none=True) for gate in plan.gates],
        "early_stop": plan.early_stop,
        "notes": plan.notes,
        "untested": plan.untested,
    }


def print_plan(plan: Plan, as_json: bool = False) -> None:
    if as_json:
        return print_json(described(plan))
    targets = [_target(plan, spec) for spec in plan.targets]
    say(f"{plan.name} is valid.", "bold")
    if plan.battery:
        say(f"battery   {plan.battery.name} ({plan.battery.fingerprint})")
    for target in targets:
        say(f"target    {target['name']}")
        say(
            f"attacks   {', '.join(f'{name} ({cases:,} cases)' for name, cases in target['attacks'].items())}"
        )
        say(f"defenses  {', '.join(target['defenses'])}")
        fewer = "once the gates are decided" if plan.early_stop else "where defenses share them"
        say(f"calls     at most {target['most_calls']:,}; fewer {fewer}")
        if (cost := target["most_cost"]) is None:
            say("cost      unknown; give the target a `price`")
        else:
            say(f"cost      up to about ${cost:.2f}" if cost else "cost      none")
    for role, helper in plan.helpers.items():
        paid = "" if helper.most_cost(1) == 0 else "; its calls are paid for on top"
        say(f"{role.partition(':')[0]:9} {helper.settings()['model']}{paid}")
    say(f"gates     {len(plan.gates)}")
    skipped = {skip.note for skip in plan.skipped}
    for note in plan.notes:
        say(f"{'skipped  ' if note in skipped else 'note:'} {note}")
    return None
