"""`check` beside Spin, on actors that share a lane."""

import re
import shutil

from .bench import PEERS, WORKLOADS, Bench
from .process import Failure, Missing, Sample, execute
from .row import Row, Side, Target

MEMORY_LIMIT_MIB = 4096
TIME_LIMIT_MINUTES = 1


def peer(bench: Bench, stages: int) -> Side:
    """Only the search is timed, not the generating and compiling of the verifier."""
    if not shutil.which("spin"):
        raise Missing("Spin is missing; run scripts/install --bench")
    folder = bench.build_folder / f"bench/peers/spin{stages}"
    folder.mkdir(parents=True, exist_ok=True)
    execute(["spin", f"-DP={stages}", "-a", PEERS / "shared_lane.pml"], folder=folder)
    definitions = ["-DSAFETY", "-DNOFAIR", "-DVECTORSZ=8192", f"-DMEMLIM={MEMORY_LIMIT_MIB}"]
    execute(["cc", "-O2", "-w", *definitions, "-o", "pan", "pan.c"], folder=folder)
    # A hash table that fits the number of states saves both growing it and clearing it.
    options = ["-n", "-m1000000", "-w20" if stages <= 4 else "-w24", f"-Q{TIME_LIMIT_MINUTES}"]

    def search() -> Sample:
        outcome = execute([folder / "pan", *options], folder=folder)
        if not re.search(r"errors: 0\b", outcome.output):
            raise Failure(f"Spin did not find the model right:\n{outcome.output}")
        is_bounded = re.search(r"Search not completed|depth too small", outcome.output)
        return Sample(outcome.seconds, outcome.peak_mib, is_finished=not is_bounded)

    return search


def rows(bench: Bench) -> list[Row]:
    def row(name: str, stages: int, *targets: Target) -> Row:
        def prepare() -> tuple[Side, Side]:
            return lambda: bench.check(WORKLOADS / "shared_lane.yaml", {"P": stages}), peer(bench, stages)

        return Row(name, f"`check`, actors sharing a lane, {stages} stages", "Spin", prepare, targets)

    in_a_second = Target("under 1 s", lambda ours, _: ours.seconds < 1)
    return [
        row("check-lane-small", 3 if bench.is_quick else 6),
        row("check-lane-large", 4 if bench.is_quick else 64, in_a_second),
    ]
