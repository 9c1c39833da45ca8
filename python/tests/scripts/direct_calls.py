"""Every kind of direct call on every kind of group, and uses of memory that come close to a race."""

import torch
import torch.distributed as dist
from start import start
from torch.distributed import _functional_collectives as functional


def collectives(group):
    x = torch.full((4,), float(rank))
    dist.all_reduce(x, op=dist.ReduceOp.MAX, group=group)
    assert x.tolist() == [1] * 4
    dist.reduce(x, 1, group=group)
    dist.broadcast(x.half(), 0, group=group)
    dist.all_gather([torch.empty(4), torch.empty(4)], x, group=group)
    dist.gather(x, [torch.empty(4), torch.empty(4)] if rank == 0 else None, 0, group)
    dist.scatter(x, [torch.ones(4), torch.ones(4)] if rank == 1 else None, 1, group)
    dist.all_to_all_single(torch.empty(2 * rank + 2, 3), torch.ones(3, 3), [rank + 1] * 2, [1, 2], group)
    assert functional.all_reduce(x, "sum", group).tolist() == [2] * 4

    flat = torch.ones(4, 4)
    work = dist.all_reduce(flat[1], group=group, async_op=True)
    flat[::2].add_(1)
    work.wait()
    work.wait()
    future = dist.all_reduce(flat[2], group=group, async_op=True).get_future()
    flat[3].add_(1)
    future.wait()
    assert flat[:, 0].tolist() == [2, 2, 4, 2]
    dist.barrier(group)


def messages(group):
    mine, theirs = torch.full((2,), rank), torch.full((2,), -1)
    ops = [dist.P2POp(dist.irecv, theirs, 1 - rank, group), dist.P2POp(dist.isend, mine, 1 - rank, group)]
    works = dist.batch_isend_irecv(ops)
    mine.sum()
    for work in works:
        work.wait()
    assert theirs.tolist() == [1 - rank] * 2
    dist.send(mine, 1, group) if rank == 0 else dist.recv(theirs, 0, group)
    dist.send(torch.ones(2, 3), 0, group) if rank == 1 else dist.recv(torch.ones(6), 1, group)


rank, device = start("cpu:gloo,cuda:nccl", eager=False)
gloo = dist.new_group(backend="gloo", group_desc="control")
alone = dist.new_group([1])
for group, place in ((dist.group.WORLD, device), (dist.group.WORLD, "cpu"), (gloo, "cpu"), (gloo, device)):
    with torch.device(place):
        collectives(group)
        if (group, place) != (gloo, device):
            messages(group)
if rank == 1:
    dist.all_reduce(torch.ones(1, device=device), group=alone)
dist.all_gather_object([None] * 2, "x" * rank)
dist.monitored_barrier(gloo)
dist.send(torch.ones(1), 1, gloo) if rank == 0 else dist.recv(torch.ones(1), group=gloo)

dist.destroy_process_group()
