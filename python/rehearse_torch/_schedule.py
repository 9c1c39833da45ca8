"""Checks a live pipeline schedule."""

import csv
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any


def check_schedule(schedule: object, *, backend: str = "nccl", program: str | Path = "rehearse") -> None:
    """Proves a `torch.distributed.pipelining` schedule right, or raises `AssertionError` with the report.

    One rank's object describes every rank, so no other process is needed. `backend` names the rules that
    apply, and `program` is the `rehearse` program, if it is not on the PATH.
    """
    __tracebackhide__ = True
    rows = _rows_of(schedule)
    executable = shutil.which(program)
    if executable is None:
        raise FileNotFoundError(f"cannot find `{program}`; put it on the PATH, or pass `program=`")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{type(schedule).__name__}.csv")
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        command = [str(Path(executable).absolute()), "check", path.name, "--backend", backend]
        outcome = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if outcome.returncode in (1, 3):
        raise AssertionError(outcome.stdout)
    if outcome.returncode != 0:
        raise RuntimeError(outcome.stderr)


def _rows_of(schedule: Any) -> list[list[str]]:
    from torch.distributed.pipelining import Schedule1F1B, ScheduleGPipe

    # These two are hard-coded loops, which follow no table.
    if type(schedule) in (ScheduleGPipe, Schedule1F1B):
        stages, microbatches = schedule._num_stages, schedule._n_microbatches
        is_gpipe = type(schedule) is ScheduleGPipe
        return [
            _single_stage_row(stage, microbatches, microbatches if is_gpipe else stages - stage)
            for stage in range(stages)
        ]
    order = getattr(schedule, "pipeline_order_with_comms", None)
    if not order:
        raise TypeError(
            f"{type(schedule).__name__} is neither GPipe, 1F1B nor a schedule with a lowered table"
        )
    return [[str(action) for action in order[rank]] for rank in sorted(order)]


def _single_stage_row(stage: int, microbatches: int, ahead: int) -> list[str]:
    row = [f"{stage}F{microbatch}" for microbatch in range(min(ahead, microbatches))]
    for microbatch in range(microbatches):
        row.append(f"{stage}B{microbatch}")
        if microbatch + ahead < microbatches:
            row.append(f"{stage}F{microbatch + ahead}")
    return row
