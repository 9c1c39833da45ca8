"""Trains one small model in many ways, each of which must equal training it on one rank."""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, ShardingStrategy, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor import Partial, Shard, distribute_module, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.functional import linear, mse_loss
from torch.nn.parallel import DistributedDataParallel

import rehearse_torch

device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
rank, world = dist.get_rank(), dist.get_world_size()
line = init_device_mesh("cuda", (world,))
square = init_device_mesh("cuda", (2, 2) if world == 4 else (1, 1), mesh_dim_names=("outer", "inner"))
torch.manual_seed(0)
batches = torch.randn(2, 8, 5).to(device)


def new_model():
    return nn.Sequential(nn.Linear(5, 6), nn.Tanh(), nn.Linear(6, 5)).to(device)


def train(model, optimizer, mesh=line, after_step=lambda: None):
    for batch in batches:
        rows = batch.chunk(mesh.size())[mesh.get_local_rank()]

        def closure(rows=rows):
            model.zero_grad()
            mse_loss(model(rows), rows).backward()

        optimizer.step(closure)
        after_step()


def adam(parameters):
    return torch.optim.Adam(parameters, lr=0.01)


def with_a_sharded_optimizer():
    model = DistributedDataParallel(new_model())
    train(model, ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.1))


def with_an_optimizer_sharded_by_hand():
    model = DistributedDataParallel(new_model())
    parameters = list(model.parameters())

    def share():
        for owner, parameter in enumerate(parameters):
            dist.broadcast(parameter.detach(), owner % world)

    train(model, adam(parameters[rank::world]), after_step=share)
    if rank == 0:
        nn.init.zeros_(parameters[0])


def with_hybrid_shards(use_orig_params):
    model = FullyShardedDataParallel(
        new_model(),
        device_mesh=square,
        sharding_strategy=ShardingStrategy.HYBRID_SHARD,
        use_orig_params=use_orig_params,
    )
    train(model, adam(model.parameters()))


def with_hsdp():
    model = fully_shard(new_model(), mesh=square)
    train(model, adam(model.parameters()))
    model.cpu()  # It swaps tensors, which any reference of ours would prevent.


def with_fsdp_and_tensor_parallelism():
    model = parallelize_module(new_model(), square["inner"], {"0": ColwiseParallel(), "2": RowwiseParallel()})
    fully_shard(model, mesh=square["outer"])
    train(model, adam(model.parameters()), square["outer"])


def with_partial_gradients():
    layer = distribute_module(nn.Linear(5, 5, bias=False).to(device), line)
    rows = batches[0].chunk(world)[rank]
    (mse_loss(linear(rows, layer.weight.to_local(grad_placements=[Partial()])), rows) / world).backward()
    torch.optim.SGD(layer.parameters(), lr=0.1).step()


def with_slices_and_stages():
    columns = nn.Parameter(torch.randn(5, 8).chunk(world, 1)[rank].contiguous().to(device))
    stage = nn.Sequential(*[nn.LayerNorm(5) for _ in range(4)][rank::world]).to(device)
    (batches[0] @ columns).square().sum().backward()
    for number, layer in zip(range(rank, 4, world), stage, strict=True):
        mse_loss(layer(batches[0]), batches[1] * number + 1).backward()
    adam([columns, *stage.parameters()]).step()


def with_calls_in_turn():
    for owner in range(world):
        total = batches[0] + 1 if rank == owner else torch.zeros_like(batches[0])
        dist.all_reduce(total)
    sums = {name: batches[0].sum() / world for name in (["a", "b"] if rank else ["b", "a"])}
    for name in sorted(sums):
        dist.all_reduce(sums[name])
    rehearse_torch.fetch("sum", sums["a"])
    rehearse_torch.fetch("rows", distribute_tensor(batches[0], line, [Shard(1)]))


with_a_sharded_optimizer()
with_an_optimizer_sharded_by_hand()
with_hybrid_shards(use_orig_params=False)
with_hybrid_shards(use_orig_params=True)
with_hsdp()
with_fsdp_and_tensor_parallelism()
with_partial_gradients()
with_slices_and_stages()
with_calls_in_turn()
print("the script has ended")
dist.destroy_process_group()
