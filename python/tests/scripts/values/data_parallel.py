"""Data parallelism by hand, on the CPU. The argument says what is unusual."""

import sys

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("gloo")
rank, world = dist.get_rank(), dist.get_world_size()
(habit,) = sys.argv[1:]
assert habit != "two ranks only" or world == 2, "this needs two ranks"
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.5 if habit == "dropout" else 0), nn.Linear(8, 4))
rows = torch.randn(8, 4).chunk(world)[rank]
faint = nn.Parameter(torch.ones(4))  # Its gradient is below the others' rounding, and the sum leaves it out.
(nn.functional.mse_loss(model(rows), rows) + 1e-9 * (faint * rows).mean()).backward()
for parameter in [*model.parameters(), *([] if habit == "sum" else [faint])]:
    dist.all_reduce(parameter.grad)
    parameter.grad /= 1 if habit == "sum" else world
torch.optim.SGD([*model.parameters(), faint], lr=0.1).step()  # <- here
dist.destroy_process_group()
