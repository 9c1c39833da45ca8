"""A program under `capture` beside its native run. The ranks time themselves, which leaves out the check."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

from . import mpi
from .bench import Bench
from .process import Missing, Outcome, Sample, Words, execute, expect
from .row import Row, Side, Target, within

HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")


def both_ways(bench: Bench, command: Words, seconds_of: Callable[[], float]) -> tuple[Side, Side]:
    """Neither side binds its ranks to cores."""
    if not shutil.which("mpirun"):
        raise Missing("MPI is missing; run scripts/install")
    settings = {"OMPI_MCA_hwloc_base_binding_policy": "none", "OPENBLAS_NUM_THREADS": "1", **mpi.settings()}

    def run(*launcher: str | float | Path) -> Outcome:
        # One run leaves the verdict open if the program has choices.
        return execute([*launcher, *command], settings, bench.scratch, statuses=(0, 3))

    # hpcc can hang without buffering. The model changes nothing in the recording.
    capture: Words = ["capture", "-n", 2, "--budget", 1, "--assume", "buffered"]
    return (
        lambda: run(bench.program, *capture).sample(seconds_of()),
        lambda: run("mpirun", "-n", 2).sample(seconds_of()),
    )


def take(file: Path) -> str:
    text = file.read_text()
    file.unlink()
    return text


def ping_pong(bench: Bench, rounds: int) -> tuple[Side, Side]:
    file = bench.scratch / "ping_pong.txt"

    def seconds_of_a_message() -> float:
        seconds, hits = take(file).split()
        expect("the number of hits", int(hits), 2 * rounds)
        return float(seconds)

    return both_ways(bench, [bench.build("ping_pong", "bench/peers"), rounds, file], seconds_of_a_message)


def hpcc(bench: Bench, order: int) -> tuple[Side, Side]:
    if not (shutil.which("hpcc") and HPCC_INPUT.exists()):
        raise Missing("hpcc is missing; run scripts/install --bench")
    text = HPCC_INPUT.read_text()
    for name, value in (("Ns", order), ("Ps", 1), ("Qs", 2)):
        text = re.sub(rf"(?m)^\d+(?= +{name}$)", str(value), text)
    (bench.scratch / "hpccinf.txt").write_text(text)
    times = bench.scratch / "hpcc_seconds.txt"

    def seconds_of_slowest_rank() -> float:
        expect("hpcc's success", "Success=1" in take(bench.scratch / "hpccoutf.txt"), True)
        return max(map(float, take(times).split()))

    timed: Words = ["time", "--format=%e", "--append", f"--output={times}", "hpcc"]
    return both_ways(bench, timed, seconds_of_slowest_rank)


def adds_little(ours: Sample, theirs: Sample) -> bool:
    """Each message waits for a send and a receive in turn, so its extra time is that of two calls."""
    return (ours.seconds - theirs.seconds) / 2 <= 1e-6


def rows(bench: Bench) -> list[Row]:
    rounds, order = (2_000, 200) if bench.is_quick else (100_000, 2_000)
    return [
        Row(
            "record-ping-pong",
            f"recording, one message of a ping-pong of {rounds:,} rounds",
            "the native run",
            lambda: ping_pong(bench, rounds),
            [Target("at most 1 µs more a call", adds_little)],
        ),
        Row(
            "record-hpcc",
            f"recording, hpcc on 2 ranks, order {order:,}",
            "the native run",
            lambda: hpcc(bench, order),
            [within("1.5 times", 1.5)],
        ),
    ]
