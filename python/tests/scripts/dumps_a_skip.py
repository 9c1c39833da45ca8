"""dumps_a_skip.py FOLDER RANK: rank 1 of 2 skips a call, and both write their Flight Recorder's dumps."""

import json
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import _dump_fr_trace, _dump_fr_trace_json

folder, rank = Path(sys.argv[1]), int(sys.argv[2])
store = dist.FileStore(str(folder / "store"), 2)
dist.init_process_group("gloo", store=store, rank=rank, world_size=2)
group = dist.new_group([0, 1])
dist.barrier()
dist.all_reduce(torch.ones(4), group=group)
# gloo ends a wait before it retires the call's entry, and a dump from in between shows a job that still runs.
while not all(entry["retired"] for entry in json.loads(_dump_fr_trace_json())["entries"]):
    time.sleep(0.01)
if rank == 0:
    work = dist.all_reduce(torch.ones(4), group=group, async_op=True)  # <- here
for form, dump in (("pickle", _dump_fr_trace), ("json", _dump_fr_trace_json)):
    (folder / form).mkdir(exist_ok=True)
    (folder / form / f"rank_{rank}").write_bytes(dump())
store.set(f"dumped {rank}", "")
store.wait(["dumped 0", "dumped 1"])
os._exit(0)  # The call is still open.
