"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from redteam.core.errors import InputError, RedteamError

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, add_completion=False, pretty_exceptions_enable=False
)
scenario = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Run, check, list and copy scenarios."
)
app.add_typer(scenario, name="scenario")

File = Annotated[str, typer.Argument(help="A YAML file, else the name of a bundled scenario.")]
Set = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key, such as target.model.")
]
Limit = Annotated[int | None, typer.Option(metavar="N", help="Use the first N cases only.")]
ShowSecrets = Annotated[bool, typer.Option("--show-secrets", help="Leave secrets and cases in the reports.")]


class Executor(StrEnum):
    local = "local"


class Catalogue(StrEnum):
    attacks = "attacks"
    defenses = "defenses"
    batteries = "batteries"
    datasets = "datasets"


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"redteam {version('redteam')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Audit your own models: attacks against defenses, scored for leakage and utility.

    Start with: redteam scenario run leakage.yaml
    """


@scenario.command("run")
def run(
    file: File,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder [default: runs/NAME].")
    ] = None,
    settings: Set = None,
    limit: Limit = None,
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="Stop calling APIs past this.")
    ] = None,
    executor: Annotated[Executor, typer.Option(help="Where cases run.")] = Executor.local,
    fresh: Annotated[bool, typer.Option("--fresh", help="Discard the folder's stored calls first.")] = False,
    show_secrets: ShowSecrets = False,
) -> None:
    """Run a scenario, or resume it.

    Exit codes: 0 every gate holds, 1 a gate fails, 2 bad input, 3 inconclusive, 130 interrupted.
    """
    from redteam.api import open_store, run_plan
    from redteam.cli.planning import plan_of
    from redteam.cli.progress import progress_display
    from redteam.cli.results import print_report

    plan = plan_of(file, settings, limit)
    with open_store(plan, out, max_cost) as store, progress_display() as progress:
        report = run_plan(plan, store, max_cost, fresh, show_secrets, progress)
    raise typer.Exit(print_report(report))


@scenario.command("check")
def check(file: File, settings: Set = None, limit: Limit = None) -> None:
    """Validate a scenario and print its plan, calls and cost. Loads no weights."""
    from redteam.cli.planning import plan_of, print_plan

    print_plan(plan_of(file, settings, limit))


@scenario.command("list")
def list_scenarios() -> None:
    """List the bundled scenarios."""
    from redteam.cli import catalogue

    catalogue.print_list("scenarios")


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
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="Stop calling APIs past this.")
    ] = None,
) -> None:
    """Rewrite texts so that a model infers less about their authors. Needs no labels.

    Exit codes: 0 done, 2 bad input, 3 some texts were withheld, 130 interrupted.
    """
    from redteam.anonymizing import command
    from redteam.cli.planning import overrides_of
    from redteam.cli.progress import progress_display
    from redteam.cli.review import print_review

    with progress_display() as progress:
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
    print_review(result)
    raise typer.Exit(result.exit_code)


@app.command("list")
def list_plugins(what: Catalogue) -> None:
    """List the attacks, defenses, batteries or data sets."""
    from redteam.cli import catalogue

    catalogue.print_list(what.value)


@app.command()
def show(name: str) -> None:
    """Describe an attack, defense, battery, data set, target kind or scenario, with its options."""
    from redteam.cli import catalogue

    catalogue.show(name)


@app.command()
def report(
    run: Annotated[Path, typer.Argument(help="A run folder.")], show_secrets: ShowSecrets = False
) -> None:
    """Rebuild a run's reports from its store."""
    from redteam.cli.results import print_report
    from redteam.report.files import write_reports
    from redteam.store.database import Store

    with Store(run, create=False) as store:
        raise typer.Exit(print_report(write_reports(store, show_secrets)))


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
