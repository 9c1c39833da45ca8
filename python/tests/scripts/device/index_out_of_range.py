"""Rank 0 looks up rows by a sum that is still on its way, and one is out of range."""

import os

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
device = torch.device("cuda", rank)
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
on_host = dist.new_group(backend="gloo")
rows = torch.tensor([0, 3], device=device)
dist.all_reduce(rows.clone())
if rank == 1:
    dist.barrier(on_host)
dist.all_reduce(rows)
if rank == 0:
    found = torch.ones(4, device=device)[rows]  # <- here
    dist.barrier(on_host)
    print(found.tolist())
