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
    apply: `nccl` for NCCL with `device_id=`, `nccl-lazy` for NCCL without it, `gloo` or `mpi`. These are not
    PyTorch's names for its backends. `program` is the `rehearse` program, if it is not on the PATH.
    """
    __tracebackhide__ = True
    rows = _rows_of(schedule)
    rules = _rules_for(schedule, backend)
    executable = shutil.which(program)
    if executable is None:
        raise FileNotFoundError(f"cannot find `{program}`; put it on the PATH, or pass `program=`")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{type(schedule).__name__}.csv")
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        command = [str(Path(executable).absolute()), "check", path.name, "--backend", rules]
        outcome = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if outcome.returncode in (1, 3):
        raise AssertionError(outcome.stdout)
    if outcome.returncode != 0:
        raise RuntimeError(outcome.stderr)


def _rules_for(schedule: Any, backend: str) -> str:
    import torch

    if backend != "nccl-lazy":
        return backend
    stage = schedule._stages[0] if hasattr(schedule, "_stages") else schedule._stage
    if "nccl-lazy" in torch.distributed.get_backend(stage.group):
        raise ValueError(
            "this schedule runs on PyTorch's own `nccl-lazy` backend, which rehearse does not model; here "
            "that name means `nccl` without `device_id=`. `backend='nccl'` checks it with one queue a rank"
        )
    # Before 2.12 every pipeline message is a batch of its own. A batch goes on the group's one queue, as all
    # messages do under `nccl`, and not on the queue that `nccl-lazy` has for each pair of ranks.
    return "nccl" if torch.__version__ < "2.12" else backend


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
