"""DistributedDataParallel, written for GPUs. With --skip, rank 1 leaves out a batch."""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
layers = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.Linear(8, 1)).to(device)
model = DistributedDataParallel(layers, device_ids=[device.index])
optimizer = torch.optim.Adam(model.parameters())
for step in range(4):
    if "--skip" in sys.argv and dist.get_rank() == 1 and step == 2:
        continue
    loss = model(torch.randn(4, 8, device=device)).square().mean()
    loss.backward()  # <- here
    optimizer.step()
    optimizer.zero_grad()
    print(step, loss.item())
dist.destroy_process_group()
