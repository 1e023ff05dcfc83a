"""Runs one program plain and under `rk run`, and keeps all that it leaves."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WAYS = {"window": [], "sample": ["--sample", "1%"]}
NOTHING_CHECKED = 91  # An exit status of `rk run`.
SECONDS_TO_REPORT = 3  # for `rk run`, once its program has been told to stop
# A run that checks everything stops after so long, even if it has not taken all its steps.
WINDOW_SECONDS = 6


@dataclass(frozen=True)
class Program:
    name: str
    command: list[str]
    seconds: float = 1.5  # of the plain run's steady steps
    ways: tuple[str, ...] = tuple(WAYS)


@dataclass(frozen=True)
class Line:
    """What a program prints at its end."""

    device: str
    steps: int
    seconds: float
    digest: str


@dataclass
class Run:
    name: str
    way: str
    log: Path
    seconds: float = 0  # of the whole process
    line: Line | None = None
    report: dict[str, Any] | None = None
    problem: str = ""
    # Only for a run under `rk run`, if there is a plain run of as many steps:
    ratio: float | None = None
    digest: str = "-"


def read_line(log: Path) -> Line | None:
    for text in reversed(log.read_text(errors="replace").splitlines()):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            said = json.loads(text)
            if said["steps"] > 0 and said["seconds"] > 0:
                return Line(said["device"], said["steps"], said["seconds"], said["digest"])
    return None


def execute(command: list[str], log: Path, limit: float) -> int | None:
    """Returns the exit status, or None at the time limit. Leaves no process behind."""
    with log.open("w") as file:
        print("$", shlex.join(command), file=file, flush=True)
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
            )
        except OSError as error:
            print(error, file=file)
            return 127
    try:
        return process.wait(limit)
    except subprocess.TimeoutExpired:
        return None
    finally:
        for ending in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, ending)
                process.wait(SECONDS_TO_REPORT)


class Runner:
    def __init__(self, rk: Path, folder: Path, limit: float, total: float) -> None:
        self.rk = rk
        self.folder = folder
        self.limit = limit
        self.deadline = time.monotonic() + total
        self.runs: list[Run] = []

    def run(self, program: Program, way: str, steps: int | None, seconds: float | None) -> Run:
        stem = f"{len(self.runs) + 1:02}-{program.name}-{way}"
        run = Run(program.name, way, self.folder / f"{stem}.log", problem="interrupted")
        self.runs.append(run)
        report = self.folder / f"{stem}.json"
        command = list(program.command)
        command += ["--steps", str(steps)] if steps else []
        command += ["--seconds", str(seconds)] if seconds else []
        if way in WAYS:
            command = [str(self.rk), "run", *WAYS[way], "--json", str(report), "--", *command]

        began = time.monotonic()
        limit = min(self.limit + (seconds or program.seconds), self.deadline - began)
        if limit <= 0:
            run.problem = "not run: the total time is spent"
            return run
        status = execute(command, run.log, limit)
        run.seconds = time.monotonic() - began
        run.line = read_line(run.log)
        with contextlib.suppress(OSError, ValueError):
            run.report = json.loads(report.read_text())

        if status is None:
            run.problem = f"stopped after {limit:.0f} s"
        elif status == NOTHING_CHECKED and run.report and not run.report["checked"]:
            run.problem = "nothing was checked"
        elif status:
            run.problem = f"exit status {status}" if status > 0 else f"signal {-status}"
        elif not run.line:
            run.problem = "it printed no result"
        else:
            run.problem = "no report" if way in WAYS and not run.report else ""
        print(f"{stem}: {run.problem or 'done'}, {run.seconds:.1f} s", file=sys.stderr, flush=True)
        return run

    def plain_lines(self, program: Program, steps: int, count: int) -> list[Line]:
        """Those of the plain runs with so many steps. Makes one more if there are under `count`."""

        def so_far() -> list[Line]:
            runs = (run for run in self.runs if (run.name, run.way) == (program.name, "plain"))
            return [r.line for r in runs if r.line and r.line.steps == steps and not r.problem]

        if len(so_far()) < count:
            self.run(program, "plain", steps, None)
        return so_far()

    def compare(self, program: Program, run: Run, line: Line) -> None:
        plain = self.plain_lines(program, line.steps, 1)
        if not plain:
            run.problem = run.problem or "no plain run of as many steps"
            return
        if line.digest == plain[0].digest:
            run.digest = "same"
        else:
            # Only a program that differs from itself has an excuse.
            plain = self.plain_lines(program, line.steps, 2)
            run.digest = "varies" if len({each.digest for each in plain}) > 1 else "DIFFERS"
        if not run.problem:
            run.ratio = line.seconds / min(each.seconds for each in plain)

    def measure(self, program: Program) -> None:
        """The plain run sets the number of steps. It comes first, and fills the compilers' caches."""
        plain = self.run(program, "plain", None, program.seconds)
        if plain.problem or not plain.line:
            return
        for way in program.ways:
            seconds = WINDOW_SECONDS + (0 if way == "window" else 1.5 * program.seconds)
            run = self.run(program, way, plain.line.steps, seconds)
            if run.line:
                self.compare(program, run, run.line)
