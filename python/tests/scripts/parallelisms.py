"""parallelisms.py BACKEND: two steps each of DDP, FSDP2, tensor parallelism and a pipeline."""

import sys

import torch
import torch.distributed as dist
from start import start
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor import Shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel


def layers():
    return nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8), nn.Linear(8, 8)).to(device)


def train(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=False)
    for _ in range(2):
        loss = model(torch.randn(4, 8, device=device)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    assert loss.item() > 0


def plain_hook(state, bucket):
    return dist.all_reduce(bucket.buffer(), async_op=True).get_future().then(lambda done: done.value()[0])


rank, device = start(sys.argv[1])
mesh = init_device_mesh(device.type, (2,))

train(DistributedDataParallel(layers()))
for hook in (allreduce_hook, plain_hook):
    replicated = DistributedDataParallel(layers(), gradient_as_bucket_view=True)
    replicated.register_comm_hook(None, hook)
    train(replicated)

sharded = layers()
fully_shard(sharded[0], mesh=mesh)
train(fully_shard(sharded, mesh=mesh))

styles = {
    "0": ColwiseParallel(),
    "2": RowwiseParallel(output_layouts=Shard(0)),
    "3": ColwiseParallel(input_layouts=Shard(0)),
}
train(parallelize_module(layers(), mesh, styles))

schedule = Schedule1F1B(PipelineStage(layers(), rank, 2, device), n_microbatches=2, loss_fn=nn.MSELoss())
for _ in range(2):
    data = torch.randn(4, 8, device=device)
    schedule.step(data) if rank == 0 else schedule.step(target=data)
dist.destroy_process_group()
