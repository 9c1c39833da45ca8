"""Each function has one race, between its marked lines. Imported by another script, none has."""

from datetime import timedelta

import torch
import torch.distributed as dist
from start import start


def between_streams():
    x = torch.empty(4, device=device).fill_(1)  # <- here
    if mended:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        x.sum()  # <- here
    return x


def with_a_call():
    gradient = torch.ones(4, device=device)
    work = dist.all_reduce(gradient, async_op=True)  # <- here
    if mended:
        work.wait()
    gradient[:2] /= 2  # <- here
    work.wait()


def with_a_polled_call():
    x = torch.ones(4, device=device)
    work = dist.all_reduce(x, async_op=True)  # <- here
    while mended and not work.is_completed():
        pass
    x.sum()  # <- here
    work.wait()


def with_a_few_polls():
    x = torch.ones(4, device=device)
    work = dist.all_reduce(x, async_op=True)  # <- here
    any(work.is_completed() for _ in range(20))
    if mended:
        work.wait(timedelta(seconds=60))
    x.sum()  # <- here
    work.wait()


def with_a_future():
    x = torch.ones(4, device=device)
    future = dist.all_reduce(x, async_op=True).get_future()  # <- here
    if mended:
        future.wait()
    x.sum()  # <- here
    future.wait()


def with_gloo():
    x = torch.ones(4, device=device)
    work = dist.all_reduce(x, group=gloo, async_op=True)  # <- here
    if mended:
        work.wait()
    x.add_(1)  # <- here
    work.wait()


def host_reads_a_list():
    x, on_host = torch.ones(4, device=device), torch.zeros(4).pin_memory()
    torch._foreach_copy_([on_host], [x], non_blocking=True)  # <- here
    torch._foreach_copy_([x], [on_host], non_blocking=True)
    if mended:
        main.synchronize()
    on_host.sum()  # <- here


def host_reads():
    with torch.inference_mode():
        counts = torch.ones(4, device=device).to("cpu", non_blocking=True)  # <- here
    if mended:
        main.synchronize()
    counts.tolist()  # <- here


def host_writes():
    batch = torch.ones(4, 2).pin_memory()
    batch[:2].to(device, non_blocking=True)  # <- here
    batch[2:, 0].zero_()
    if mended:
        main.synchronize()
    batch[:, 1].zero_()  # <- here


def numpy_writes():
    batch = torch.zeros(4).pin_memory()
    batch.to(device, non_blocking=True)  # <- here
    batch.numpy().sum()
    if mended:
        main.synchronize()
    batch.numpy()[:] = 1  # <- here


def reused_memory():
    with torch.cuda.stream(other):
        x = torch.ones(1024, device=device)
    main.wait_stream(other)
    x.sum()  # <- here
    if mended:
        x.record_stream(main)
    del x
    with torch.cuda.stream(other):
        torch.zeros(1024, device=device)  # <- here


def behind_the_statistics_of_ddp():
    model, kept = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2).to(device)), []
    for step in range(4):
        loss = model(torch.ones(2, device=device)).sum()
        if step == 3:
            if mended:
                side.wait_stream(main)
            with torch.cuda.stream(side):
                kept[2].sum()  # <- here
        kept.append(torch.empty(4, device=device).fill_(1))  # <- here
        loss.backward()
    return kept


if __name__ == "__main__":
    start()
mended = __name__ != "__main__"
device, gloo = torch.device("cuda"), dist.new_group(backend="gloo")
main, side, other = torch.cuda.current_stream(), torch.cuda.Stream(), torch.cuda.Stream()
on_the_host = (host_reads_a_list, host_reads, host_writes, numpy_writes)
races = (between_streams, with_a_call, with_a_polled_call, with_a_few_polls, with_a_future, with_gloo)
for race in (*races, *on_the_host, reused_memory, behind_the_statistics_of_ddp):
    alive = race()
    torch.cuda.synchronize()
