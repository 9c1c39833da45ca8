"""Every kind of direct call, and uses of memory that are close to a race but are none."""

import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
x = torch.ones(4)
dist.all_reduce(x, op=dist.ReduceOp.MAX)
dist.reduce(x, 1)
dist.broadcast(x.half(), 0)
dist.all_gather([torch.empty(4) for _ in range(world)], x)
dist.gather(x, [torch.empty(4) for _ in range(world)] if rank == 0 else None)
dist.scatter(x, [torch.ones(4) for _ in range(world)] if rank == 1 else None, src=1)
rows = list(range(1, world + 1))
dist.all_to_all_single(torch.empty((rank + 1) * world, 3), torch.ones(sum(rows), 3), [rank + 1] * world, rows)
dist.all_gather_object([None] * world, "x" * rank)

flat = torch.ones(4, 4)
first = dist.all_reduce(flat[1], async_op=True)
flat[::2].add_(1)
first.wait()
flat.add_(1)

mine, theirs = torch.ones(2), torch.empty(2)
receive = dist.P2POp(dist.irecv, theirs, (rank - 1) % world)
works = dist.batch_isend_irecv([receive, dist.P2POp(dist.isend, mine, (rank + 1) % world)])
mine.sum()
for work in works:
    work.wait()
theirs.tolist()
dist.barrier()
