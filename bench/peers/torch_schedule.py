"""Writes a large lowered schedule with PyTorch, or times PyTorch's own checks of it.

python torch_schedule.py write|check FILE RANKS MICROBATCHES
"""

import csv
import gc
import json
import sys
import time
from pathlib import Path
from typing import Any

from torch.distributed.pipelining import schedules
from torch.distributed.pipelining._schedule_visualizer import get_schedule_ops

STAGES_A_RANK = 4
# PyTorch's simulator raises on these.
UNSIMULATED = {schedules.UNSHARD, schedules.RESHARD, schedules.REDUCE_GRAD}


def write(path: Path, ranks: int, microbatches: int) -> dict[str, float]:
    rows = get_schedule_ops("InterleavedZeroBubble", ranks, microbatches, STAGES_A_RANK, with_comms=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return {"actions": sum(map(len, rows))}


def check(path: Path, ranks: int, microbatches: int) -> dict[str, float]:
    """Raises if the validator or the simulator refuses the schedule."""
    stages = ranks * STAGES_A_RANK
    gc.disable()
    start = time.process_time()
    with path.open(newline="") as file:
        rows: dict[int, list[Any]] = {
            rank: [schedules._Action.from_str(cell) for cell in row]
            for rank, row in enumerate(csv.reader(file))
        }
    rank_of_stage = schedules._validate_schedule(rows, ranks, stages, microbatches)
    simulated = {
        rank: [action for action in row if action.computation_type not in UNSIMULATED]
        for rank, row in rows.items()
    }
    schedules._simulate_comms_compute(simulated, rank_of_stage.__getitem__, stages)
    return {"seconds": time.process_time() - start, "actions": sum(map(len, rows.values()))}


if __name__ == "__main__":
    job = {"write": write, "check": check}[sys.argv[1]]
    print(json.dumps(job(Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))))
