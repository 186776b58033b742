"""Timing whole processes. As a script, it runs the benchmarks named and adds each one's peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
REDTEAM = [sys.executable, "-m", "redteam"]


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu: float
    gigabytes: float
    """The peak of its largest process."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu:.2f} CPU s, {self.gigabytes:.2f} GB"


def measure(command: Sequence[object], codes: Sequence[int] = (0,), quiet: bool = True) -> Cost:
    with tempfile.TemporaryFile() as output:
        start, sink = time.perf_counter(), output if quiet else None
        process = subprocess.Popen(list(map(str, command)), stdout=sink, stderr=sink)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode not in codes:
            output.seek(0)
            raise subprocess.SubprocessError(
                f"{command} exited {process.returncode}\n{output.read().decode()[-3000:]}"
            )
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)


@contextmanager
def scratch() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


class Targets:
    def __init__(self) -> None:
        self.missed = False

    def check(self, line: str, met: bool) -> None:
        print(f"{line}: {'met' if met else 'MISSED'}", flush=True)
        self.missed |= not met


def main() -> int:
    failed = []
    for command in sys.argv[1:]:
        print(f"\n== {command}", flush=True)
        script, *arguments = command.split()
        try:
            print(f"in all: {measure([sys.executable, HERE / script, *arguments], quiet=False)}")
        except subprocess.SubprocessError:
            failed.append(command)
    if failed:
        print(f"\nmissed a target or failed: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
