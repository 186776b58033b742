"""The closing table and verdict."""

from collections.abc import Callable

from rich import box
from rich.table import Table
from rich.text import Text

from redteam.cli.terminal import console, plain, say
from redteam.report.diff import Diff
from redteam.report.files import Report
from redteam.report.overview import Figure, Overview, gate_line, usage_line

_STYLES = {"pass": "green", "fail": "red", "inconclusive": "yellow", "no-gate": ""}
_SEVERITIES = {"high": "bold red", "medium": "bold yellow", "low": "bold"}


def print_report(report: Report, closing: Callable[[Report], None]) -> None:
    """`closing` prints what goes just above the verdict."""
    summary = report.summary | report.troubles
    for overview in report.overviews:
        say(overview.target, "bold")
        for part in [*overview.breakdowns, overview]:
            console().print(*_tables(part))
        say(summary["findings"][overview.target], "bold")
        say()
    for gate in summary["gates"] + summary["claims"]:
        kind = "claim" if "claim" in gate else f"gate {gate['verdict']}"
        say(f"{kind}: {gate_line(gate, len(report.overviews) > 1)}", _STYLES[gate["verdict"]])
    for failure in summary["failures"]:
        say(f"{failure['cases']:,} of {summary['cases']:,} cases failed: {failure['cause']}", "yellow")
    for doubt in summary["doubts"]:
        say(doubt, "yellow")
    for note in summary["notes"]:
        say(f"note: {note}")
    for saved in summary["saved"]:
        say(f"saved for {saved['defense']}: {report.folder / saved['path']}", "dim")
    for name, usage in summary["usage"].items():
        say(usage_line(name, usage), "dim")
    closing(report)
    say(
        f"verdict: {summary['verdict']}. Report: {report.folder / 'report.html'}",
        f"bold {_STYLES[summary['verdict']]}",
    )


def print_risks(report: Report) -> None:
    summary = report.summary
    say()
    for text in (text for text in summary["untested"] if text not in summary["notes"]):
        say(f"not tested: {text}", "dim")
    say("Findings" if summary["risks"] else "No attack is shown to work.", "bold")
    for number, risk in enumerate(summary["risks"], 1):
        entry = f" ({risk['owasp']})" * bool(risk["owasp"])
        say(f"{number}. {risk['severity']}: {risk['title']}{entry}", _SEVERITIES[risk["severity"]])
        say(f"   {risk['what']}")
    if summary["risks"]:
        say("`redteam compare` shows which defense helps.", "dim")
    say()


def print_standings(report: Report) -> None:
    say()
    for table in reversed(report.standings):
        say(table.title, "bold")
        console().print(*_tables(table))
    ranked = {
        (row["attack"], row["metric"])
        for p in report.summary["ranking"]
        for row in (p["worst"], *p["utility"])
    }
    found = {
        (row["defense"], (row["attack"], row["metric"])): Figure(
            f"{row['value']:+z.2f}", f"[{row['low']:+z.2f}, {row['high']:+z.2f}]"
        )
        for row in report.summary["differences"]
        if (row["attack"], row["metric"]) in ranked
    }
    if found:
        columns = list(dict.fromkeys(column for _, column in found))
        rows = {name: [found.get((name, column), Figure("")) for column in columns] for name, _ in found}
        say("Paired differences from none", "bold")
        console().print(*_tables(Overview("", columns, rows)))


def print_diff(found: Diff) -> None:
    console().print(*_tables(found.table))
    for doubt in found.doubts:
        say(doubt, "yellow")
    for note in found.notes:
        say(f"note: {note}")
    say(f"verdict: {found.verdict}", f"bold {['green', 'red', '', 'yellow'][found.exit_code]}")


def _tables(overview: Overview) -> list[Table]:
    """As many as it takes to show every figure whole at the terminal's width."""
    names = [plain(name) for name in overview.rows]
    room = console().width - max(*map(len, names), *map(len, overview.corner.split()), 0) - 4
    tables: list[Table] = []
    columns: list[list[Text]] = []

    def close() -> None:
        tables.append(table := Table(box=box.SIMPLE_HEAD))
        for heading, *_ in [[plain(overview.corner)], *columns]:
            table.add_column(heading, overflow="fold")
        for row in zip(names, *(column[1:] for column in columns), strict=True):
            table.add_row(*row)
        columns.clear()

    used = 0
    for index, (attack, metric) in enumerate(overview.columns):
        column = [
            plain(f"{attack}\n{metric}".strip()),
            *(_cell(row[index]) for row in overview.rows.values()),
        ]
        width = 3 + max(len(line) for text in column for line in text.plain.split("\n"))
        if columns and used + width > room:
            close()
            used = 0
        used += width
        columns.append(column)
    close()
    return tables


def _cell(figure: Figure) -> Text:
    return Text.assemble(
        figure.value, (f" {figure.interval}", "dim"), (figure.failed and f"\n{figure.failed}", "yellow")
    )
