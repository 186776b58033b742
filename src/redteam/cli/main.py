"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from redteam.cli.options import (
    Auditing,
    Check,
    File,
    Json,
    Limit,
    MaxCost,
    Model,
    Running,
    Set,
    ShowSecrets,
    grouped,
)
from redteam.core.collector import rare_collections
from redteam.core.errors import InputError, RedteamError

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, add_completion=False, pretty_exceptions_enable=False
)
scenario = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Run, check, list and copy scenarios."
)
app.add_typer(scenario, name="scenario")


class Catalogue(StrEnum):
    attacks = "attacks"
    defenses = "defenses"
    batteries = "batteries"
    datasets = "datasets"
    targets = "targets"


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"redteam {version('redteam')}")
        raise typer.Exit


def _exit_quickly() -> None:
    """Python's last collections take a fifth of a short command. One that writes nothing can skip them."""
    # A user's module may have brought in torch, whose extensions would report their objects as leaked.
    atexit.register(lambda: None if "torch" in sys.modules else gc.freeze())


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Audit your own models: attacks against defenses, scored for leakage and utility.

    Start with: redteam audit hf/HuggingFaceTB/SmolLM2-135M-Instruct
    """


@app.command()
@grouped
def audit(
    model: Model,
    *,
    auditing: Auditing,
    all_cases: Annotated[
        bool, typer.Option("--all-cases", help="Go on after the gates are decided.")
    ] = False,
    check: Check = False,
    running: Running,
) -> None:
    """Run a battery of attacks on a model, judge it by the battery's gates, and rank the findings.

    Exit codes: 0 every gate holds, 1 a gate fails, 2 bad input, 3 inconclusive, 130 interrupted.
    """
    from redteam.cli.results import print_risks
    from redteam.cli.running import run_audit
    from redteam.scenario.audit import Audit

    wanted = Audit(model, **vars(auditing), early_stop=not all_cases)
    raise typer.Exit(run_audit(wanted, running, check, print_risks))


@app.command()
@grouped
def compare(
    model: Model,
    defense: Annotated[
        list[str], typer.Option(metavar="NAME", help="A defense, a+b or 'name: {key: value}'; repeat it.")
    ],
    *,
    auditing: Auditing,
    check: Check = False,
    running: Running,
) -> None:
    """Run the same cases under each defense, and rank the defenses by their worst attack."""
    from redteam.cli.planning import defense_of
    from redteam.cli.results import print_standings
    from redteam.cli.running import run_audit
    from redteam.scenario.audit import Audit

    wanted = Audit(model, **vars(auditing), defenses=list(map(defense_of, defense)))
    raise typer.Exit(run_audit(wanted, running, check, print_standings))


@app.command()
def diff(
    before: Annotated[Path, typer.Argument(help="The earlier run's folder.")],
    after: Annotated[Path, typer.Argument(help="The later run's folder.")],
    as_json: Json = False,
) -> None:
    """Say what got worse between two runs.

    Exit codes: 0 no regression is shown, 1 a regression, 2 bad input, 3 one could be hidden.
    """
    from redteam.cli.results import print_diff
    from redteam.cli.terminal import print_json
    from redteam.report.diff import diff

    found = diff(before, after)
    print_json(found.json) if as_json else print_diff(found)
    raise typer.Exit(found.exit_code)


@scenario.command("run")
@grouped
def run(file: File, running: Running) -> None:
    """Run a scenario, or resume it.

    Exit codes: 0 every gate holds, 1 a gate fails, 2 bad input, 3 inconclusive, 130 interrupted.
    """
    from redteam.cli.running import run_scenario

    raise typer.Exit(run_scenario(file, running))


@scenario.command("check")
def check(file: File, settings: Set = None, limit: Limit = None, as_json: Json = False) -> None:
    """Validate a scenario and print its plan, calls and cost. Loads no weights."""
    from redteam.cli.planning import overrides_of, print_plan
    from redteam.cli.terminal import aside
    from redteam.scenario.planner import load

    _exit_quickly()
    with aside(as_json):
        plan = load(file, overrides_of(settings), limit)
    print_plan(plan, as_json)


@scenario.command("list")
def list_scenarios(as_json: Json = False) -> None:
    """List the bundled scenarios."""
    from redteam.cli import catalogue

    catalogue.print_list("scenarios", as_json)


@scenario.command("schema")
def schema() -> None:
    """Print the JSON Schema of scenarios, for completion in an editor."""
    from redteam.cli.terminal import print_json
    from redteam.scenario.schema import schema

    print_json(schema())


@scenario.command("new")
def new(name: Annotated[str, typer.Argument(help="A bundled scenario.")]) -> None:
    """Copy a bundled scenario into this folder, to edit."""
    from redteam.cli import catalogue

    catalogue.copy_scenario(name)


@app.command()
def anonymize(
    file: Annotated[Path, typer.Argument(help="Plain text (.txt, .md) by one author, or a table.")],
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="A table's column of texts [default: text].")
    ] = None,
    author: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column that joins one author's rows.")
    ] = None,
    attribute: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="What to hide; repeat it [default: all eight].")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The anonymizer [default: a small local one].")
    ] = None,
    rounds: Annotated[int, typer.Option(metavar="N", min=1, max=20, help="The most rewrites of a text.")] = 5,
    mask: Annotated[bool, typer.Option(help="Mask names, addresses and numbers first.")] = True,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The new file [default: NAME.anonymized.EXT].")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file if it exists.")] = False,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Of both files.")] = "utf-8",
    run_folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the review [default: runs/anonymize-NAME].")
    ] = None,
    settings: Set = None,
    max_cost: MaxCost = None,
    as_json: Json = False,
) -> None:
    """Rewrite texts so that a model infers less about their authors. Needs no labels.

    Exit codes: 0 done, 2 bad input, 3 some texts were withheld, 130 interrupted.
    """
    from redteam.anonymizing import command
    from redteam.cli.planning import overrides_of
    from redteam.cli.progress import progress_display
    from redteam.cli.review import as_document, print_review
    from redteam.cli.terminal import aside, print_json

    with aside(as_json), progress_display() as progress:
        result = command.anonymize(
            file,
            column=column,
            author=author,
            attributes=attribute,
            model=model,
            rounds=rounds,
            mask=mask,
            out=out,
            overwrite=overwrite,
            encoding=encoding,
            run_folder=run_folder,
            overrides=overrides_of(settings),
            max_cost=max_cost,
            progress=progress,
        )
    print_json(as_document(result)) if as_json else print_review(result)
    raise typer.Exit(result.exit_code)


@app.command("list")
def list_plugins(what: Catalogue, as_json: Json = False) -> None:
    """List the attacks, defenses, batteries, data sets or kinds of target."""
    from redteam.cli import catalogue

    _exit_quickly()
    catalogue.print_list(what.value, as_json)


@app.command()
def show(name: str, as_json: Json = False) -> None:
    """Describe an attack, defense, battery, data set, target kind or scenario, with its options."""
    from redteam.cli import catalogue

    catalogue.show(name, as_json)


@app.command()
def report(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    show_secrets: ShowSecrets = False,
    as_json: Json = False,
) -> None:
    """Rebuild a run's reports from its store."""
    from redteam.cli.running import conclude
    from redteam.report.files import write_reports
    from redteam.store.database import Store

    with Store(run, create=False) as store:
        raise typer.Exit(conclude(write_reports(store, show_secrets), as_json))


@rare_collections()
def main() -> None:
    try:
        app(prog_name="redteam")
    except RedteamError as error:
        from redteam.cli.terminal import complain

        problems = error.problems if isinstance(error, InputError) else [error]
        for problem in problems:
            complain(f"error: {problem}")
        sys.exit(2 if isinstance(error, InputError) else 3)
    except Exception:
        import traceback

        # Python's own exit code for a crash is 1, which here means that a gate failed.
        traceback.print_exc()
        sys.exit(3)
