"""Each pair of marked lines is a race. The other lines come as close as they can without one."""

import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional

dist.init_process_group("nccl")
other = dist.new_group()

matrix = torch.ones(4, 3)
columns = [matrix[:, 0], matrix[:, 2]]
work = dist.all_gather(columns, torch.ones(4), async_op=True)  # <- here
matrix[:, 1].add_(1)
matrix[3].sum()  # <- here
work.wait()

flat = torch.ones(8)
first = dist.all_reduce(flat[0:4], async_op=True)  # <- here
beside = dist.all_reduce(flat[6:8], group=other, async_op=True)
across = dist.all_reduce(flat[2:6], group=other, async_op=True)  # <- here
for work in (first, beside, across):
    work.wait()

future = dist.all_reduce(flat[0:4], async_op=True).get_future()
flat[4:8].add_(1)
future.wait()
flat.add_(1)

total = functional.all_reduce(flat, "sum", other)
flat.add_(1)
total[::2].add_(1)
