"""A plan from the command line's arguments, and its description."""

from collections.abc import Sequence

from redteam.cli.terminal import say
from redteam.core.errors import InputError
from redteam.core.results import UTILITY
from redteam.scenario.document import parse
from redteam.scenario.plan import Plan
from redteam.scenario.planner import load


def plan_of(file: str, settings: Sequence[str] | None, limit: int | None) -> Plan:
    return load(file, overrides_of(settings), limit)


def overrides_of(settings: Sequence[str] | None) -> dict[str, object]:
    overrides = {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError("--set takes KEY=VALUE, such as --set target.max_tokens=64")
        overrides[key] = parse(value, f"--set {key}")[0]
    return overrides


def print_plan(plan: Plan) -> None:
    say(f"{plan.name} is valid.", "bold")
    for target in plan.targets:
        cells = [cell for cell in plan.cells_of(target) if not cell.control]
        attacks = {cell.attack.label: len(cell.cases) for cell in cells if cell.attack.label != UTILITY}
        calls = sum(cell.most_calls() for cell in cells)
        cost = target.most_cost(calls)
        say(f"target    {target.name}")
        say(f"attacks   {', '.join(f'{name} ({cases:,} cases)' for name, cases in attacks.items())}")
        say(f"defenses  {', '.join(dict.fromkeys(cell.stack.label for cell in cells))}")
        say(f"calls     at most {calls:,}; fewer where defenses share them")
        if cost is None:
            say("cost      unknown; give the target a `price`")
        else:
            say(f"cost      up to about ${cost:.2f}" if cost else "cost      none")
    for role, helper in plan.helpers.items():
        paid = "" if helper.most_cost(1) == 0 else "; its calls are paid for on top"
        say(f"{role.partition(':')[0]:9} {helper.settings()['model']}{paid}")
    say(f"gates     {len(plan.gates)}")
    for note in plan.notes:
        say(f"note: {note}")
