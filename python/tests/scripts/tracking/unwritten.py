"""Memory that nothing wrote. `made` and `arrives` mark the two lines of each fault, and the rest is right."""

import os

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn

device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
rank = dist.get_rank()
torch.manual_seed(0)
x = torch.randn(4, 3, device=device)


def trained():
    layer = nn.Linear(3, 2).to(device)
    layer(x).sum().backward()
    return layer, torch.optim.SGD(layer.parameters(), lr=0.1)


def padding_is_reduced_and_dropped():
    layer, optimizer = trained()
    bucket = torch.empty(16, device=device)
    bucket[:6] = layer.weight.grad.flatten()
    shard = torch.empty(8, device=device)
    dist.reduce_scatter_tensor(shard, bucket.bfloat16().float() / 2)
    dist.all_gather_into_tensor(bucket, shard)
    layer.weight.grad = bucket.clone()[:6].view(2, 3)
    optimizer.step()
    dist.all_gather_object([None, None], "x" * (1 + 9 * rank))
    assert len(bucket.tolist()[:6]) == 6
    print(bucket)


def only_what_was_written_is_used():
    table = torch.empty(4, 3, device=device)
    table[:, 0] = 1
    table[torch.tensor([1, 2], device=device)] = x[:2]
    assert table[:, 0].sum().isfinite() and (table @ x.T)[1:3].sum().isfinite()
    assert torch.where(x > 100, table, x).sum().isfinite()
    assert torch.addmm(torch.empty(4, 4, device=device), x, x.T, beta=0).sum().isfinite()
    assert F.dropout(table)[1].sum().isfinite()
    assert torch.mul(x, 2, out=torch.empty_like(x)).sum().isfinite()
    assert x.flatten().clone().resize_(1000)[:12].sum().isfinite()
    layer = nn.Linear(3, 2)
    layer.weight = nn.Parameter(torch.empty(2, 3))
    nn.init.ones_(layer.weight[0])
    assert layer.to(device).weight[0].sum().isfinite()


def parameters_are_swapped():
    """As `to_empty` does with DTensors. Any reference of ours would prevent it."""
    torch.__future__.set_swap_module_params_on_conversion(True)
    layer, _ = trained()
    layer.cpu()
    torch.__future__.set_swap_module_params_on_conversion(False)


def a_shard_ends_in_padding():
    shard = torch.empty(8, device=device)
    shard[:7] = 1
    shard.grad = torch.ones_like(shard)
    torch.optim.SGD([shard], lr=0.1).step()


def another_ranks_memory_reaches_a_gradient():
    layer, optimizer = trained()
    if rank == 0:
        layer.bias.grad = torch.empty(2, device=device)  # made 1
    dist.reduce(layer.bias.grad, 1)
    if rank == 1:
        optimizer.step()  # arrives 1


def memory_is_used_again():
    torch.zeros(1, dtype=torch.int64, device=device)
    count = torch.empty(1, dtype=torch.int64, device=device)  # made 2
    count += 3
    return bool(count > 100)  # arrives 2


def a_step_is_made_by_hand():
    layer, _ = trained()
    momentum = torch.ones(1, device=device).resize_(200)  # made 3
    layer.bias.data -= 0 * momentum[150:152]  # arrives 3


def a_weight_is_never_initialised():
    layer, _ = trained()
    layer.weight = nn.Parameter(torch.empty(2, 3))  # made 4
    layer.to(device)(x).sum().backward()
    torch.optim.SGD(layer.parameters(), lr=0.1).step()  # arrives 4


def a_mask_gives_a_size():
    return x[torch.empty(4, dtype=torch.bool, device=device)]  # made 5, arrives 5


padding_is_reduced_and_dropped()
only_what_was_written_is_used()
parameters_are_swapped()
a_shard_ends_in_padding()
another_ranks_memory_reaches_a_gradient()
memory_is_used_again()
a_step_is_made_by_hand()
a_weight_is_never_initialised()
a_mask_gives_a_size()
if rank == 2:
    dist.barrier()  # never
    x.gather(0, x.long())
dist.destroy_process_group()
