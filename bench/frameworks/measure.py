#!/usr/bin/env python3
"""Measures what `rk run` checks of whole programs, and at what cost. See README.md."""

import argparse
import dataclasses
import shlex
import signal
import sys
from pathlib import Path

import figures
from runs import WAYS, Program, Runner

HERE = Path(__file__).resolve().parent


def list_programs(build: Path) -> dict[str, Program]:
    def script(name: str, *flags: str) -> list[str]:
        return [sys.executable, str(HERE / f"{name}.py"), *flags]

    expandable = ["env", "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"]
    programs = [
        Program("transformer", script("transformer")),
        Program("varying", script("transformer", "--varying")),
        Program("convolutional", script("convolutional")),
        Program("decoding", script("decoding")),
        Program("decoding-varying", script("decoding", "--varying")),
        Program("compiled", script("transformer", "--compile")),
        Program("minute", script("transformer"), seconds=60, ways=("sample",)),
        Program("solver", [str(build / "bench/frameworks/solver")]),
        Program("cupy", script("cupy_patterns")),
        Program("jax", script("jax_mixer")),
        Program("speech", script("speech")),
        Program("expandable", expandable + script("transformer")),
    ]
    return {program.name: program for program in programs}


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError(text)
    return float(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="a new or empty folder for the logs, the reports and the table")
    add("programs", nargs="*", help=f"by default all: {', '.join(list_programs(HERE))}")
    add("--build", type=Path, default=HERE.parents[1] / "build", help="Meson's build directory")
    add("--other", action="append", default=[], metavar="COMMAND", help="measure this program too")
    add("--only", choices=WAYS, help="leave out the other way")
    add("--seconds", type=positive, help="of each plain run's steady steps")
    add("--limit", type=positive, default=90, help="seconds that a run may take besides those (90)")
    add("--total", type=positive, default=470, help="seconds that all runs may take (470)")
    return parser


def choose_programs(options: argparse.Namespace) -> list[Program]:
    known = list_programs(options.build)
    names = dict.fromkeys(options.programs or ([] if options.other else known))
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"there is no program {unknown[0]}; choose from {', '.join(known)}")
    programs = [known[name] for name in names]
    programs += [Program(f"other{i}", shlex.split(text)) for i, text in enumerate(options.other, 1)]
    chosen = [
        dataclasses.replace(program, seconds=options.seconds or program.seconds, ways=ways)
        for program in programs
        if (ways := tuple(way for way in program.ways if options.only in (None, way)))
    ]
    if not chosen:
        raise ValueError(f"--only {options.only} leaves nothing to run")
    return chosen


def main() -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args()
    options.build = options.build.resolve()
    rk = options.build / "src/cli/rk"
    try:
        programs = choose_programs(options)
        if not rk.is_file():
            raise ValueError(f"there is no {rk}; build it, or give --build")
        options.folder.mkdir(parents=True, exist_ok=True)
        if any(options.folder.iterdir()):
            raise ValueError(f"{options.folder} is not empty")
    except (OSError, ValueError) as error:
        parser.error(str(error))

    runner = Runner(rk, options.folder, options.limit, options.total)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for program in programs:
            runner.measure(program)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 1
    finally:
        table = figures.render(runner.runs)
        print(table, end="", flush=True)
        (options.folder / "table.txt").write_text(table)
    return any(
        run.problem or run.digest == "DIFFERS" or (run.report and run.report["mismatched"])
        for run in runner.runs
    )


if __name__ == "__main__":
    sys.exit(main())
