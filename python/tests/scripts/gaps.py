"""A sound script for three ranks. Nothing at the marked lines can be recorded."""

import torch
import torch.distributed as dist
from start import start

rank, _ = start("gloo")
x = torch.ones(4)
if rank == 0:
    for _ in range(2):
        dist.recv(x)  # <- here
else:
    dist.send(x, 0)
dist.all_reduce(x.int(), op=dist.ReduceOp.BOR)  # <- here

store = dist.distributed_c10d._get_default_store()
store.set(str(rank), "")
store.wait(["0", "1", "2"])  # <- here

dist.all_reduce(x.numpy().sum() + x, async_op=True).wait()
array = x.numpy()
dist.all_reduce(x, async_op=True).wait()  # <- here
