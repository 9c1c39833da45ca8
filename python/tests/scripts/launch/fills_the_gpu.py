"""Keeps 8 GiB more in each step, after it has survived one failure."""

import contextlib

import torch
import torch.distributed as dist

dist.init_process_group("nccl")
torch.cuda.set_device(dist.get_rank())
with contextlib.suppress(torch.OutOfMemoryError):
    torch.empty(1 << 40, device="cuda")
kept = []
for _ in range(4):
    kept.append(torch.ones(2 << 30, device="cuda"))  # <- here
    dist.all_reduce(kept[-1])
kept.clear()
torch.cuda.reset_peak_memory_stats()
