"""Carrying out a plan from the command line."""

from collections.abc import Callable
from dataclasses import fields, replace

from redteam.api import Manner, open_store, plan_audit, plan_scenario, run_plan
from redteam.cli.options import Running
from redteam.cli.planning import overrides_of, print_plan
from redteam.cli.progress import progress_display
from redteam.cli.results import print_report
from redteam.cli.terminal import aside, print_json
from redteam.report.files import Report
from redteam.report.verdict import EXIT_CODES
from redteam.scenario.audit import Audit
from redteam.scenario.plan import Plan


def run_audit(wanted: Audit, options: Running, check: bool, closing: Callable[[Report], None]) -> int:
    manner, as_json = _manner(options), options.as_json
    wanted = replace(wanted, overrides=overrides_of(options.settings))
    with aside(as_json):
        plan = plan_audit(wanted, options.limit, options.only or ())
    with aside(as_json and not check):
        print_plan(plan, as_json and check)
    return 0 if check else _carry_out(plan, manner, as_json, closing)


def run_scenario(file: str, options: Running) -> int:
    manner = _manner(options)
    with aside(options.as_json):
        plan = plan_scenario(file, overrides_of(options.settings), options.limit, options.only or ())
    return _carry_out(plan, manner, options.as_json)


def _manner(options: Running) -> Manner:
    return Manner(**{field.name: getattr(options, field.name) for field in fields(Manner)})


def _carry_out(
    plan: Plan, manner: Manner, as_json: bool, closing: Callable[[Report], None] = lambda _: None
) -> int:
    """Returns the exit code."""
    with aside(as_json), open_store(plan, manner) as store, progress_display() as progress:
        report = run_plan(plan, store, manner, progress)
    return conclude(report, as_json, closing)


def conclude(report: Report, as_json: bool, closing: Callable[[Report], None] = lambda _: None) -> int:
    with aside(as_json):
        print_report(report, closing)
    if as_json:
        print_json(report.summary)
    return EXIT_CODES[report.summary["verdict"]]
