"""made_differently.py lazy|gloo: only rank 0 makes the first group, so the second gets two names."""

import sys

import torch
import torch.distributed as dist
from start import start

rank, device = start("gloo" if sys.argv[1] == "gloo" else "nccl", eager=False)
if rank == 0:
    dist.new_group([0])
pair = dist.new_group([0, 1])  # <- gloo
dist.all_reduce(torch.ones(1, device=device), group=pair)  # <- lazy
