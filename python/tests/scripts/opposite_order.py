import torch
import torch.distributed as dist
from start import start

rank, device = start()
groups = [dist.new_group(), dist.new_group()]
x = torch.ones(4, device=device)
if rank == 0:
    dist.all_reduce(x, group=groups[0])  # <- here
    dist.all_reduce(x, group=groups[1])  # <- here
else:
    dist.all_reduce(x, group=groups[1])  # <- here
    dist.all_reduce(x, group=groups[0])  # <- here
