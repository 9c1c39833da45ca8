"""Each way for streams and threads to order their uses of memory."""

import importlib
import queue
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed, wait

import torch
import torch.distributed as dist
from start import start


def fill(x, then=lambda: None):
    x.fill_(1)
    then()


def handed_over(give, take):
    x = torch.zeros(4).pin_memory()
    thread = threading.Thread(target=fill, args=(x, give))
    thread.start()
    take(thread)
    x.to(device, non_blocking=True)
    thread.join()


rank, device = start()
importlib.import_module("stream_races")

event, barrier = threading.Event(), threading.Barrier(2)
handed_over(lambda: None, threading.Thread.join)
handed_over(event.set, lambda thread: event.wait())
handed_over(barrier.wait, lambda thread: barrier.wait())
for items in (queue.Queue(), queue.LifoQueue(), queue.SimpleQueue()):
    handed_over(lambda items=items: items.put(None), lambda thread, items=items: items.get())

with ThreadPoolExecutor(1) as pool:
    for finish in (lambda f: f.result(), lambda f: wait([f]), lambda f: list(as_completed([f]))):
        x = torch.ones(4, device=device).to("cpu", non_blocking=True)
        torch.cuda.synchronize()
        finish(pool.submit(fill, x))
        x.to(device, non_blocking=True)

    own_group = dist.new_group(backend="gloo")
    total = torch.ones(1)
    summing = pool.submit(dist.all_reduce, total, group=own_group)
    dist.all_reduce(torch.ones(1, device=device))
    summing.result()
    assert total.item() == 2

for batch in torch.utils.data.DataLoader(torch.ones(6, 4), batch_size=2, num_workers=1, pin_memory=True):
    dist.all_reduce(batch.to(device, non_blocking=True))
