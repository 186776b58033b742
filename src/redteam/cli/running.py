"""Carrying out a plan from the command line."""

from collections.abc import Callable, Sequence

from redteam.api import Manner, open_store, plan_audit, run_plan
from redteam.cli.planning import print_plan
from redteam.cli.progress import progress_display
from redteam.cli.results import print_report
from redteam.cli.terminal import aside, print_json
from redteam.report.files import Report
from redteam.report.verdict import EXIT_CODES
from redteam.scenario.audit import Audit
from redteam.scenario.plan import Plan


def announced(wanted: Audit, limit: int | None, only: Sequence[str], check: bool, as_json: bool) -> Plan:
    with aside(as_json):
        plan = plan_audit(wanted, limit, only)
    with aside(as_json and not check):
        print_plan(plan, as_json and check)
    return plan


def carry_out(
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
