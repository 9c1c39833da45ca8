"""Rank 1 leaves out a batch, and rank 0 waits for gloo in DDP's C++."""

import torch
from start import start

rank, _ = start("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
for step in range(4):
    if rank == 1 and step == 2:
        continue
    model(torch.randn(4, 8)).sum().backward()  # <- here
