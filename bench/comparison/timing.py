"""The step time that `sim` predicts after `calibrate`, beside the one that `run` measures."""

import statistics
import sys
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


def print_row(bench: Bench, job: Job, cluster: Path, repeats: int) -> bool:
    file = bench.scratch / job.file_name
    file.write_text(job.text)

    def report_of(command: str, *options: str | Path) -> dict[str, float]:
        report = bench.rehearse(command, file, {}, ["--json", *job.options, *options]).json()
        expect(f"the verdict of `{command}`", report["verdict"], "passed")
        return {**report, "steps": report["checked"]["steps"]}

    try:
        simulated = report_of("sim", "--cluster", cluster)
        measured = statistics.median(report_of("run")["step_seconds"] for _ in range(repeats))
    except Failure as failure:
        print_cells(f"`{job.name}`", "", "", "**failed**")
        print(f"{job.name}: {failure}", file=sys.stderr)
        return False
    predicted = simulated["makespan"] / simulated["steps"]
    error = predicted / measured - 1
    is_met = abs(error) <= MOST_ERROR or bench.is_quick
    text = f"{error:+.1%}" if is_met else f"**{error:+.1%}: too far**"
    print_cells(f"`{job.name}`", duration(predicted), duration(measured), text)
    return is_met


def print_table(bench: Bench, chosen: list[Job], repeats: int) -> bool:
    """Returns whether every job passed and every prediction is near enough."""
    cluster = bench.scratch / "here.cluster"
    try:
        print(execute([bench.program, "calibrate", "--out", cluster]).output)
    except Failure as failure:
        print(failure, file=sys.stderr)
        return False
    print_head("row", "predicted step", "measured step", "error")
    results = [print_row(bench, job, cluster, repeats) for job in chosen]
    return all(results)
