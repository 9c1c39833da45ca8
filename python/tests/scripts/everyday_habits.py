"""A sound script that uses CUDA's idioms, is slow, and leaves its file for Python to close."""

import atexit
import io
import sys
import time

import pytest
import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank = dist.get_rank()
log = open(f"{sys.argv[1]}/log{rank}", "w")  # noqa: PTH123, SIM115
log.write("ran")
atexit.register(log.write, " and left")

with torch.cuda.device(rank):
    generator = torch.Generator(device="cuda").manual_seed(0)
    assert isinstance(generator, torch.Generator)
    saved = io.BytesIO()
    torch.save(torch.rand(4, device="cuda", generator=generator), saved)
    x = torch.load(io.BytesIO(saved.getvalue()), map_location=f"cuda:{rank}")
    torch.cuda.current_stream().synchronize()
with pytest.raises(RuntimeError, match="contiguous"):
    dist.all_reduce(torch.ones(4, 4)[:, 0])
dist.all_reduce(torch.ones(2, 2, 2, 2).to(memory_format=torch.channels_last))

side, steps = dist.new_group([0, 1]), torch.tensor(3 if rank == 0 else 0)
if rank == 0:
    future = dist.all_reduce(x, group=side, async_op=True).get_future()
    time.sleep(3)
    dist.broadcast(steps, 0)
    future.wait()
else:
    dist.broadcast(steps, 0)
    dist.all_reduce(x, group=side)
for _ in range(steps.item()):
    dist.all_reduce(x)
