"""The step time that `sim` predicts after `calibrate`, beside the one that `run` measures."""

import os
import statistics
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .bench import ROOT, WORKLOADS, Bench
from .markdown import duration, print_cells, print_head
from .process import Failure, Words, execute, expect

MOST_ERROR = 0.15
MICROBATCHES = 8


@dataclass(frozen=True)
class Job:
    name: str
    file_name: str
    text: str
    options: Words  # For both `sim` and `run`.


def cells(stage: int, verbs: str, microbatches: Sequence[int]) -> list[str]:
    return [f"{stage}{verb}{microbatch}" for microbatch in microbatches for verb in verbs]


def schedules() -> dict[str, list[list[str]]]:
    """The two rows of each."""
    every = range(MICROBATCHES)
    last = every[-1]

    def one_ahead(backward: str) -> list[str]:
        steady = [cell for m in every[1:] for cell in (f"0F{m}", *cells(0, backward, [m - 1]))]
        return ["0F0", *steady, *cells(0, backward, [last])]

    def breadth_first(stages: Sequence[int]) -> list[str]:
        forwards = [cell for stage in stages for cell in cells(stage, "F", every)]
        return forwards + [cell for stage in reversed(stages) for cell in cells(stage, "B", every)]

    return {
        "gpipe": [breadth_first([0]), breadth_first([1])],
        "1f1b": [one_ahead("B"), cells(1, "FB", every)],
        "zero-bubble": [one_ahead("IW"), cells(1, "FIW", every)],
        "looped-bfs": [breadth_first([0, 2]), breadth_first([1, 3])],
    }


def jobs() -> list[Job]:
    texts = {name: "".join(",".join(row) + "\n" for row in rows) for name, rows in schedules().items()}
    texts["dualpipev"] = (ROOT / "scenarios/schedules/dualpipev_2_ranks.csv").read_text()
    # Without --backend, `sim` would time the transfers under other rules than `run` follows.
    timed: Words = ["--time-unit", 0.001, "--backend", "gloo"]
    graph = (WORKLOADS / "wide_mlp.yaml").read_text()

    def mlp(name: str, schedule: str, *options: str) -> Job:
        text = graph.replace("schedule: 1f1b", f"schedule: {schedule}")
        return Job(f"mlp-{name}", f"{name}.yaml", text, options)

    return [
        *(Job(f"csv-{name}", f"{name}.csv", text, timed) for name, text in texts.items()),
        *(mlp(schedule, schedule) for schedule in ("gpipe", "1f1b", "zero-bubble")),
        mlp("interleaved", "interleaved", "--set=STAGES=4"),
        *(mlp(split, "1f1b", f"--set=SPLIT={split}") for split in ("data", "tensors")),
    ]


class Neighbours:
    """Watches the work of all but this process and its children."""

    def __init__(self) -> None:
        self.start = time.perf_counter()
        self.seconds = self.busy_seconds()

    @staticmethod
    def busy_seconds() -> float:
        ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
        idle = ticks[3] + ticks[4]
        return (sum(ticks) - idle) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])

    def were_in_the_way(self) -> bool:
        cores = (self.busy_seconds() - self.seconds) / (time.perf_counter() - self.start)
        spare_cores = max(0, (os.cpu_count() or 0) - 2)
        return cores > spare_cores + 0.15


def print_row(bench: Bench, job: Job, cluster: Path, repeats: int) -> bool:
    file = bench.scratch / job.file_name
    file.write_text(job.text)

    def report_of(command: str, *options: str | Path) -> dict[str, float]:
        report = bench.rehearse(command, file, {}, ["--json", *job.options, *options]).json()
        expect(f"the verdict of `{command}`", report["verdict"], "passed")
        return {**report, "steps": report["checked"]["steps"]}

    try:
        simulated = report_of("sim", "--cluster", cluster)
        neighbours = Neighbours()
        measured = statistics.median(report_of("run")["step_seconds"] for _ in range(repeats))
    except Failure as failure:
        print_cells(f"`{job.name}`", "", "", "**failed**")
        print(f"{job.name}: {failure}", file=sys.stderr)
        return False
    predicted = simulated["makespan"] / simulated["steps"]
    error = predicted / measured - 1
    is_met = abs(error) <= MOST_ERROR or bench.is_quick
    text = f"{error:+.1%}" if is_met else f"**{error:+.1%}: too far**"
    if neighbours.were_in_the_way() and not bench.is_quick:
        is_met, text = False, "**not judged**: the ranks had to share their cores"
    print_cells(f"`{job.name}`", duration(predicted), duration(measured), text)
    return is_met


def print_table(bench: Bench, chosen: list[Job], repeats: int) -> bool:
    """Returns whether every job passed and every prediction is near enough."""
    cluster = bench.scratch / "here.cluster"
    neighbours = Neighbours()
    try:
        print(execute([bench.program, "calibrate", "--out", cluster]).output)
    except Failure as failure:
        print(failure, file=sys.stderr)
        return False
    if neighbours.were_in_the_way() and not bench.is_quick:
        print("**Not judged**: `calibrate` had to share its cores.")
        return False
    print_head("row", "predicted step", "measured step", "error")
    results = [print_row(bench, job, cluster, repeats) for job in chosen]
    return all(results)
