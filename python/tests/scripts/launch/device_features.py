"""Right: a CUDA graph with a call in it, a poll, a sum with a factor, and random numbers without a seed."""

import os

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl", device_id=rank)
x, side, graph = torch.zeros(4, device="cuda"), torch.cuda.Stream(), torch.cuda.CUDAGraph()
dist.all_reduce(x)
with torch.cuda.graph(graph):
    y = x + rank
    dist.all_reduce(y, async_op=True).wait()
for value in (1, 5):
    x.fill_(value)
    graph.replay()
    assert y.tolist() == [2 * value + 1] * 4

dist.all_reduce(y, dist._make_nccl_premul_sum(0.25))
on_host, copied = y.to("cpu", non_blocking=True), torch.cuda.Event()
copied.record()
while not copied.query():
    pass
assert on_host.tolist() == [5.5] * 4

drawn = [torch.empty(1, device="cuda") for _ in range(2)]
dist.all_gather(drawn, torch.rand(1, device="cuda"))
assert drawn[0] != drawn[1]
dist.all_reduce(torch.ones(1 + int(1000 * drawn[0]), device="cuda"))
dist.destroy_process_group()
