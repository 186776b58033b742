"""Progress with the time left: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import (
    BarColumn,
    Progress,
    Task,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from redteam.cli.terminal import complain, console, plain

_SECONDS_BETWEEN_LINES = 15


class Display:
    def __init__(self, bar: Progress) -> None:
        self._bar = bar
        self._pending = self._models = 0
        self._training = bar.add_task("", visible=False)
        self._drawn = self._logged = time.monotonic()

    def start(self, label: str, steps: int) -> None:
        self._flush()
        self._bar.add_task(plain(label).plain, total=steps, visible=steps > 0)

    def advance(self, steps: int) -> None:
        self._pending += steps
        if (now := time.monotonic()) - self._drawn < 0.1:
            return
        self._drawn = now
        self._flush()
        self._log(self._bar.tasks[-1])

    def trained(self, done: int, steps: int) -> None:
        if not self._bar.tasks[0].visible:
            self._models += 1
            self._bar.reset(self._training, total=steps, description=f"training model {self._models}")
        self._bar.update(self._training, completed=done, visible=done < steps)
        self._log(self._bar.tasks[0])

    def _log(self, task: Task) -> None:
        now = time.monotonic()
        if not self._bar.console.is_terminal and now - self._logged >= _SECONDS_BETWEEN_LINES:
            self._logged, known = now, task.time_remaining and task.percentage >= 3
            left = f", about {task.time_remaining:.0f} s left" if known else ""
            complain(f"{task.description}: {task.percentage:.0f}%{left}")

    def _flush(self) -> None:
        self._bar.advance(self._bar.tasks[-1].id, self._pending)
        self._pending = 0


@contextmanager
def progress_display() -> Iterator[Display]:
    errors = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    times = TimeElapsedColumn(), TimeRemainingColumn(), "left"
    hidden = not errors.is_terminal
    with Progress(
        *columns, *times, console=errors, transient=True, disable=hidden, speed_estimate_period=120
    ) as bar:
        try:
            yield Display(bar)
        except KeyboardInterrupt:
            complain("Interrupted. Finished calls are kept; the same command resumes.")
            raise
