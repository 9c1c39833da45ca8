"""Branches that this data never takes. `own` marks those that a rank's own value decides."""

import math
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist

device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
rank = dist.get_rank()
print("the script speaks")
torch.manual_seed(0)
shared = torch.rand(8).to(device)
own = torch.rand(2, 8)[rank].to(device)

if len(sys.argv) > 1:  # A second run finds this file, and then its ranks disagree.
    was_there = Path(sys.argv[1]).exists()
    dist.barrier()
    Path(sys.argv[1]).touch()
    if was_there and rank == 0:
        dist.broadcast(shared, 0)

# No other run is needed for what has been agreed on, or told, through the host.
hosts = dist.new_group(backend="gloo")
is_finite = own.isfinite().all().float().cpu()
dist.all_reduce(is_finite, dist.ReduceOp.MIN, hosts)
if is_finite.item():
    dist.all_reduce(shared)
count = torch.tensor([8 if rank == 0 else 0])
if rank == 0:
    dist.send(count, 1, hosts)
    dist.send(own, 1)
else:
    dist.recv(count, 0, hosts)
    if count.item() > 0:
        dist.recv(shared.clone(), 0)

loss = own.mean().item()
if not math.isnan(loss):  # own
    dist.all_reduce(shared)

decision = [own.sum().item() > 100]
dist.broadcast_object_list(decision)
if decision[0]:  # own
    dist.barrier()

tokens = own[own >= 0]
if tokens.numel() > 0:  # own
    dist.all_reduce(shared)

model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1).to(device))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(2):
    error = model(own).square().sum()
    error.backward()
    if error.item() < 1000:  # own
        optimizer.step()

# None of these needs another run.
if shared.sum() < 1000:
    dist.all_reduce(shared)
flag = own.isfinite().all().float()
dist.all_reduce(flag, dist.ReduceOp.MIN)
if flag.cpu().item():
    dist.all_reduce(shared)
to_send, to_receive = (own.view(2, 4) >= 0).sum(1), torch.empty(2, dtype=torch.int64, device=device)
dist.all_to_all_single(to_receive, to_send)
if rank == 0 and to_send[1] > 0:
    dist.send(own, 1)
if rank == 1 and to_receive[0] > 0:
    dist.recv(own, 0)
to_receive = to_receive.to("cpu", non_blocking=True)
torch.cuda.synchronize()
if to_receive[0] > 0:
    dist.all_reduce(shared)
if loss > 100:
    print("large")
dist.destroy_process_group()
