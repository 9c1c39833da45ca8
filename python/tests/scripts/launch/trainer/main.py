"""Right on one node. On two, each node's first rank takes itself for the root."""

import os

import torch
import torch.distributed as dist

local_rank = int(os.environ["LOCAL_RANK"])
assert torch.cuda.device_count() == int(os.environ["LOCAL_WORLD_SIZE"])
torch.cuda.set_device(local_rank)
dist.init_process_group("nccl", device_id=local_rank)
weights = torch.ones(4, device="cuda")
dist.broadcast(weights, dist.get_rank() - local_rank)  # <- here
