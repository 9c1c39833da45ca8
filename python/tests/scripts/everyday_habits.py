"""A sound script that uses CUDA's idioms, is slow, and leaves its files for Python and C to close."""

import atexit
import ctypes
import io
import sys
import time

import torch
import torch.distributed as dist
from start import start

rank, device = start()
log = open(f"{sys.argv[1]}/log{rank}", "w")  # noqa: PTH123, SIM115
log.write("ran")
atexit.register(log.write, " and left")
libc = ctypes.CDLL(None)
libc.fopen.restype = ctypes.c_void_p
libc.fputs(b"buffered", ctypes.c_void_p(libc.fopen(f"{sys.argv[1]}/stream{rank}".encode(), b"w")))

saved = io.BytesIO()
torch.save(torch.rand(4, device=device, generator=torch.Generator(device).manual_seed(0)), saved)
x = torch.load(io.BytesIO(saved.getvalue()), map_location=device)
dist.all_reduce(torch.ones(2, 2, 2, 2, device=device).to(memory_format=torch.channels_last))
dist.all_reduce(x, group=dist.split_group(split_ranks=[[0], [1]]))

side, control = dist.new_group(backend="gloo"), dist.new_group(backend="gloo")
steps, flag = torch.tensor(3 if rank == 0 else 0), torch.ones(1)
if rank == 0:
    future = dist.all_reduce(flag, group=side, async_op=True).get_future()
    time.sleep(3)  # With a call open, while the other rank waits.
    dist.broadcast(steps, 0, control)
    future.wait()
else:
    dist.broadcast(steps, 0, control)
    dist.all_reduce(flag, group=side)
for _ in range(steps.item()):
    dist.all_reduce(x)
