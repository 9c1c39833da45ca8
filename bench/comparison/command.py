"""The command line of bench/compare."""

import argparse
import os
import shutil
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from . import growth, ratios, timing
from .bench import ROOT, Bench
from .markdown import hardware
from .row import Row

Named = TypeVar("Named", Row, growth.Case, timing.Job)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        usage="%(prog)s [growth | timing] [ROW...] [OPTION...]",
        description="Measures `rehearse` beside its peers or, with `growth`, beside itself on ten times "
        "the job. With `timing`, it sets predicted step times beside measured ones. "
        "The status is 1 if an answer is wrong or a target is missed.",
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="only the rows whose names contain one of these")
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="where the peers are built")
    add("--program", type=Path, metavar="PATH", help="the default is `rehearse` in the build folder")
    add("--repeats", type=int, metavar="N", help="runs of each side (default 5, or 1 with --quick)")
    add("--quick", action="store_true", help="small sizes, to which the peers' targets do not apply")
    return parser


def choose(parser: argparse.ArgumentParser, rows: list[Named], parts: Sequence[str]) -> list[Named]:
    for part in parts:
        if not any(part in row.name for row in rows):
            parser.error(f"no row's name contains `{part}`; they are {', '.join(row.name for row in rows)}")
    return [row for row in rows if not parts or any(part in row.name for part in parts)]


def main() -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args()
    program = (options.program or options.build / "rehearse").resolve()
    repeats = options.repeats if options.repeats is not None else 1 if options.quick else 5
    if repeats < 1:
        parser.error("--repeats must be at least 1")
    if not shutil.which(program):
        parser.error(f"{program} is not a program; run scripts/build, or give --program")
    if not shutil.which("time"):
        parser.error("GNU time is missing; run scripts/install --bench")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the process being measured ends too.
    load = os.getloadavg()[0]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(program, options.build.resolve(), Path(scratch), options.quick)
        if options.rows[:1] == ["growth"]:
            is_good = growth.print_table(
                bench, choose(parser, growth.cases(bench), options.rows[1:]), repeats
            )
        elif options.rows[:1] == ["timing"]:
            is_good = timing.print_table(bench, choose(parser, timing.jobs(), options.rows[1:]), repeats)
        else:
            is_good = ratios.print_table(bench, choose(parser, ratios.rows(bench), options.rows), repeats)
    print(f"\nMedians of up to {repeats} on {hardware()}. The load average was {load:.1f} at the start.")
    return 0 if is_good else 1
