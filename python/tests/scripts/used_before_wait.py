"""Races with gloo's calls, at the marked lines. The other lines come as close as they can without one."""

import io
import pickle
import threading

import torch
import torch.distributed as dist
from start import start
from torch.distributed import _functional_collectives as functional


def pending():
    tensor = torch.ones(1)
    works.append(dist.all_reduce(tensor, async_op=True))  # <- here
    return tensor


rank, _ = start("gloo")
works, other = [], dist.new_group()
pending().item()  # <- here
pending().tolist()  # <- here
print(pending())  # <- here
print(f"{pending()}")  # <- here
torch.ones(1).add_(pending())  # <- here
torch.save(pending(), io.BytesIO())  # <- here
pickle.dumps(pending())  # <- here
with torch.inference_mode():
    pending().to(torch.float16)  # <- here
    bool(pending())  # <- here
    pending().to(torch.float32).reshape(1, 1)
torch.zeros_like(pending().detach())

x = torch.ones(4)
works.append(dist.group.WORLD.allreduce([x]))  # <- here
x.add_(1)  # <- here
for work in works:
    work.wait()

matrix = torch.ones(4, 3)
work = dist.all_gather([matrix[:, 0], matrix[:, 2]], torch.ones(4), async_op=True)  # <- here
matrix[:, 1].add_(1)
matrix[3].sum()  # <- here
work.wait()

flat = torch.ones(8)
first = dist.all_reduce(flat[0:4], async_op=True)  # <- here
beside = dist.all_reduce(flat[6:8], group=other, async_op=True)
across = dist.all_reduce(flat[2:6], group=other, async_op=True)  # <- here
for work in (first, beside, across):
    work.wait()

future = dist.all_reduce(flat[0:4], async_op=True).get_future()  # <- here
flat[4:8].add_(1)
flat[0].add_(1)  # <- here
future.wait()

total = functional.all_reduce(flat, "sum", other)
flat.add_(1)
total[::2].add_(1)


def fill():
    with lock:  # It keeps the two apart, but does not say which comes first.
        y.fill_(1)  # <- here


y, lock, thread = torch.ones(4), threading.Lock(), threading.Thread(target=fill)
with lock:
    thread.start()
    dist.all_reduce(y)  # <- here
thread.join()
