"""Replicas that part, and calls that are swapped. Each swap has a group of its own."""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel, ShardingStrategy
from torch.distributed.pipelining import PipelineStage, ScheduleGPipe

device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
rank = dist.get_rank()
torch.manual_seed(0)
rows = torch.randn(4, 4, device=device)


def in_own_order(items):
    return list(items)[:: 1 if rank == 0 else -1]


model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)).to(device)
model = FullyShardedDataParallel(model, sharding_strategy=ShardingStrategy.NO_SHARD)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(3):
    model(rows + rank).sum().backward()
    optimizer.param_groups[0]["lr"] = 0.2 if (step, rank) == (2, 1) else 0.1
    optimizer.step()  # <- copies
del model, optimizer

group = dist.new_group()
for tensor in in_own_order([rows * i for i in range(3)]):
    dist.all_reduce(tensor, group=group)  # <- order

group = dist.new_group(backend="gloo")
metrics = {"loss": torch.rand(()), "accuracy": torch.rand(())}
for name in in_own_order(metrics):
    dist.all_reduce(metrics[name], group=group)  # <- entry

group = dist.new_group()
layers = nn.Sequential(nn.Linear(4, 4, bias=False), nn.Linear(4, 4, bias=False)).to(device)
optimizer = torch.optim.SGD(layers.parameters(), lr=0.1)
layers(rows).sum().backward()
for parameter in in_own_order(layers.parameters()):
    dist.all_reduce(parameter.grad, group=group)  # <- gradient

stage = PipelineStage(nn.Tanh(), rank, 2, device)
ScheduleGPipe(stage, 2).step(*([torch.cat([rows, rows])] if rank == 0 else []))
stage.clear_runtime_states()
for batch in in_own_order(range(2)):
    if rank == 0:
        stage.forward_one_chunk(batch, (rows + batch,))
    messages = stage.get_fwd_recv_ops(batch) if rank else stage.get_fwd_send_ops(batch)
    dist.batch_isend_irecv(messages)[0].wait()  # <- micro-batch
dist.destroy_process_group()
