"""Each rank's Python hashes strings in its own way, so the ranks go through the set in different orders."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
for name in {"w" * length for length in range(1, 20)}:
    dist.all_reduce(torch.ones(len(name)))  # <- here
