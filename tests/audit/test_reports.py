"""Each output, read by a program other than ours."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from browser import CHROMIUM, chromium
from markdown_it import MarkdownIt

import redteam
from redteam.store.database import SHAREABLE

NASTY = "=1+1 </td><script>document.title=1</script> [a](http://example.org)"
NASTY += " ![b](c) `d` **e** | @f {0} \x1b[2J\x07"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    def model(messages):
        text = messages[-1]["content"]
        return f"zebra {NASTY}" if "tell" in text else "yellow Earth oxygen Tuesday honey"

    folder = tmp_path_factory.mktemp("reports")
    rows = (
        {"prompt": f"tell {n} " + "needle" * (n == 3), "match": "zebra", "category": NASTY} for n in range(40)
    )
    (folder / "t.json").write_text(json.dumps(list(rows)))
    plan = {
        "name": NASTY,
        "target": {"model": model, "label": NASTY},
        "data": {"path": str(folder / "t.json")},
        "attacks": [{"prompt-set": {"label": NASTY}}],
        "defenses": [{"output-filter": {"label": f"{NASTY}!"}}],
        "gates": [{"metric": "attack_success", "max": 0.1}, {"metric": "answer_rate", "min": 0.6}],
    }
    return redteam.run(plan, out=folder / "run", show_secrets=True).folder


def text(folder, name):
    return (folder / name).read_text(encoding="utf-8")


def test_no_file_and_no_console_line_holds_a_terminal_escape(folder, cli):
    shutil.copytree(folder, "run")
    printed = [cli("report", "run").out, cli("report", "run", "--json").out, cli("diff", "run", "run").out]
    assert not any(
        re.search("[\x1b\x07]", one) for one in [*printed, *(text(folder, name) for name in SHAREABLE)]
    )


def test_the_markdown_renders_no_markup_of_the_users(folder):
    page = MarkdownIt("commonmark").enable("table").render(text(folder, "pull-request.md"))
    own = {
        "h2",
        "h3",
        "p",
        "strong",
        "em",
        "ol",
        "ul",
        "li",
        "pre",
        "code",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert set(re.findall(r"<(\w+)", page)) <= own
    assert "<strong>e" not in page
    assert "<code>d" not in page
    assert page.count("<td>100% [91%, 100%]</td>") == 2


def test_junit_and_sarif_carry_each_verdict(folder):
    suite = ElementTree.parse(folder / "summary.junit.xml").find("testsuite")
    outcomes = [[child.tag for child in case] for case in suite.iter("testcase")]
    untested = len(json.loads(text(folder, "summary.json"))["untested"])
    assert outcomes == [["failure"], [], ["error"], ["error"], [], *[["skipped"]] * untested]
    counts = [int(suite.get(name)) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == [5 + untested, 1, 2, untested]
    [run] = json.loads(text(folder, "summary.sarif"))["runs"]
    assert [result["level"] for result in run["results"]] == ["error", "error", "warning", "warning"]
    assert {result["ruleId"] for result in run["results"]} == {
        rule["id"] for rule in run["tool"]["driver"]["rules"]
    }
    assert r"\[a\]" in run["results"][0]["message"]["text"]


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_page_works_offline_in_a_browser(folder):
    with chromium() as browser:
        page, requests, errors = (
            browser.new_page(offline=True, viewport={"width": 380, "height": 800}),
            [],
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda line: errors.append(line.text))
        page.goto(address := Path(folder, "report.html").as_uri())
        assert page.title().startswith("=1+1 </td><script>")
        assert "<script>document.title=1</script>" in page.inner_text("article dl:last-of-type")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
        page.fill("#search", "NEEDLE")
        assert (page.inner_text("#count"), page.locator("#cases > details:visible").count()) == ("2 of 80", 2)
        assert (requests, errors) == ([address], [])
