"""The closing table and verdict."""

from rich import box
from rich.table import Table
from rich.text import Text

from redteam.cli.terminal import console, plain, say
from redteam.report.files import Report
from redteam.report.overview import Figure, Overview, gate_line, usage_line
from redteam.report.verdict import EXIT_CODES

_STYLES = {"pass": "green", "fail": "red", "inconclusive": "yellow", "no-gate": ""}


def print_report(report: Report) -> int:
    """Returns the exit code."""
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
    say(
        f"verdict: {summary['verdict']}. Report: {report.folder / 'report.html'}",
        f"bold {_STYLES[summary['verdict']]}",
    )
    return EXIT_CODES[summary["verdict"]]


def _tables(overview: Overview) -> list[Table]:
    """As many as it takes to show every figure whole at the terminal's width."""
    names = [plain(name) for name in overview.rows]
    room = console().width - max(*map(len, names), *map(len, overview.corner.split())) - 4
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
