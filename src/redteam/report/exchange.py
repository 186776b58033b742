"""The summary for other programs: Markdown for a pull request, JUnit and SARIF."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote
from xml.etree import ElementTree

from redteam.core.escapes import visible
from redteam.core.keys import digest
from redteam.report.overview import Overview, gate_line
from redteam.report.summary import Summary

_LEVELS = {"high": "error", "medium": "warning", "low": "note"}
_SCORES = {"high": "8.0", "medium": "5.0", "low": "2.0"}
"""GitHub's security-severity, which it sorts into the same three words."""
_NO_GATE = "there is no gate, so nothing was judged"
_MARKUP = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])")
_LINKED = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)")


def _md(text: str) -> str:
    """No markup, link or mention survives. A word joiner parts what GitHub would link by itself."""
    flat = _LINKED.sub("\u2060", " ".join(visible(text).split()))
    return _MARKUP.sub(r"\\\g<0>", html.escape(flat, quote=False))


def _md_table(table: Overview) -> Iterator[str]:
    head = [table.corner, *(" ".join(column) for column in table.columns)]
    rows = [[name, *(f"{f.value} {f.interval} {f.failed}" for f in row)] for name, row in table.rows.items()]
    for cells in (
        [_md(text) for text in head],
        ["---"] * len(head),
        *([_md(t) for t in row] for row in rows),
    ):
        yield f"| {' | '.join(cells)} |"
    yield ""


def _troubles(summary: Summary) -> list[str]:
    return [
        *summary["doubts"],
        *(f"{one['cases']} cases failed: {one['cause']}" for one in summary["failures"]),
    ]


def _gate_lines(summary: Summary) -> Iterator[tuple[str, str]]:
    for gate in summary["gates"] + summary["claims"]:
        yield gate["verdict"], gate_line(gate, len(summary["findings"]) > 1)


def as_markdown(summary: Summary, tables: Sequence[Overview]) -> str:
    lines = [f"## {_md(summary['scenario'])}: {summary['verdict']}", ""]
    lines += [f"**{_md(target)}:** {_md(text)}\n" for target, text in summary["findings"].items()]
    for number, risk in enumerate(summary["risks"], 1):
        entry = f" ({_md(risk['owasp'])})" * bool(risk["owasp"])
        title = f"**{risk['severity']}: {_md(risk['title'])}**{entry}"
        lines.append(f"{number}. {title}. {_md(risk['what'])} {_md(risk['helped'])}")
        # Indented, as a fence could be closed from within.
        lines += ["", *(f"        {line}" for line in visible(risk["command"]).splitlines()), ""]
    for table in tables:
        lines += [f"### {_md(table.title or table.target)}", "", *_md_table(table)]
    sections = {
        "Gates": [f"**{verdict}** {_md(line)}" for verdict, line in _gate_lines(summary)],
        "Doubts": [f"*doubt:* {_md(text)}" for text in _troubles(summary)],
        "Notes": [f"*note:* {_md(text)}" for text in summary["notes"] if text not in summary["untested"]],
        "Not tested": [f"*not tested:* {_md(text)}" for text in summary["untested"]],
    }
    for title, items in sections.items():
        lines += [f"### {title}", "", *(f"- {item}" for item in items), ""] * bool(items)
    return "\n".join(lines)


def as_junit(summary: Summary) -> str:
    """A test for each gate and claim, and one for the run itself. An inconclusive one is an error."""
    name = visible(summary["scenario"])
    tests = [
        (f"{g['target']}: {g['attack']} under {g['defense']}: {g.get('claim', g['metric'])}", verdict, line)
        for g, (verdict, line) in zip(summary["gates"] + summary["claims"], _gate_lines(summary), strict=True)
    ]
    tests.append(
        (
            "the run can be trusted",
            "inconclusive" if summary["doubts"] else "pass",
            "\n".join(_troubles(summary)),
        )
    )
    tests += [("the gates hold", "skipped", _NO_GATE)] * (not summary["gates"])
    tests += [(f"not tested: {text}", "skipped", text) for text in summary["untested"]]
    verdicts = [verdict for _, verdict, _ in tests]
    counts = {
        "tests": len(tests),
        "failures": verdicts.count("fail"),
        "errors": verdicts.count("inconclusive"),
        "skipped": verdicts.count("skipped"),
    }
    totals = {"name": name} | {key: str(count) for key, count in counts.items()}
    suite = ElementTree.SubElement(root := ElementTree.Element("testsuites", totals), "testsuite", totals)
    for title, verdict, text in tests:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=visible(title))
        if tag := {"fail": "failure", "inconclusive": "error", "skipped": "skipped"}.get(verdict):
            ElementTree.SubElement(case, tag, message=visible(text)).text = visible(text)
    ElementTree.SubElement(suite, "system-out").text = visible("\n".join(summary["findings"].values()))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _sarif_text(text: str) -> dict[str, str]:
    """SARIF 2.1.0 reads brackets as links (3.11.6) and braces as placeholders (3.11.5)."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", visible(text)))}


def as_sarif(summary: Summary, source: str) -> str:
    """`source` is the file that an alert points to, since code scanning drops a result without one."""
    rules: dict[str, Summary] = {}
    results = []

    def add(rule: str, title: str, severity: str, text: str, identity: object, *tags: str) -> None:
        properties = {"tags": ["security", *filter(None, tags)], "security-severity": _SCORES[severity]}
        rules.setdefault(rule, {"id": rule, "shortDescription": _sarif_text(title), "properties": properties})
        place = {
            "artifactLocation": {"uri": quote(source, errors="backslashreplace")},
            "region": {"startLine": 1},
        }
        results.append(
            {"ruleId": rule, "level": _LEVELS[severity], "message": _sarif_text(text)}
            | {
                "locations": [{"physicalLocation": place}],
                "partialFingerprints": {"row/v1": digest(identity)},
            }
        )

    for risk in summary["risks"]:
        text = f"{risk['target']}: {risk['what']} {risk['helped']} To see it again: {risk['command']}"
        row = [risk[key] for key in ("target", "defense", "attack")]
        add(visible(risk["attack"]), risk["title"], risk["severity"], text, row, risk["owasp"])
    for gate in (gate for gate in summary["gates"] if gate["verdict"] != "pass"):
        title, severity = (
            ("A gate fails", "high") if gate["verdict"] == "fail" else ("A gate is undecided", "medium")
        )
        row = [gate[key] for key in ("target", "defense", "attack", "metric")]
        add(f"gate-{gate['verdict']}", title, severity, gate_line(gate, True), row)
    for claim in (claim for claim in summary["claims"] if claim["verdict"] == "inconclusive"):
        row = [claim[key] for key in ("target", "defense", "attack", "claim")]
        add("claim-inconclusive", "A claim is undecided", "medium", gate_line(claim, True), row)
    for doubt in summary["doubts"]:
        add("doubt", "The run cannot be trusted", "medium", doubt, doubt)
    driver = {"name": "redteam", "version": summary["versions"]["redteam"], "rules": list(rules.values())}
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": summary["complete"]}],
        "results": results,
    }
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=1) + "\n"
