"""Printing. Text from users and models stays text: no markup, no escape sequences."""

import io
import json
import sys
from contextlib import AbstractContextManager, nullcontext, redirect_stdout

from rich.console import Console
from rich.text import Text

from redteam.core.escapes import visible

_PIPED_WIDTH = 200


def console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        # A pipe on Windows or in an ASCII locale lacks most of the characters that a user's text may hold.
        stream.reconfigure(errors="backslashreplace")
    width = None if stream.isatty() else _PIPED_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def plain(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def say(text: str = "", style: str = "") -> None:
    console().print(plain(text, style), soft_wrap=True)


def complain(text: str) -> None:
    console(stderr=True).print(plain(text), soft_wrap=True)


def print_json(value: object) -> None:
    sys.stdout.write(json.dumps(value, indent=1, allow_nan=False) + "\n")


def aside(wanted: bool) -> AbstractContextManager[object]:
    """With --json, whatever else is printed goes to stderr: the user's own function may print too."""
    return redirect_stdout(sys.stderr) if wanted else nullcontext()
