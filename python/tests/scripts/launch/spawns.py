"""spawns.py PORT [START_METHOD]: starts its own three ranks, which read a sum too early."""

import sys
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def train(rank, size, all_here):
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", f"tcp://localhost:{sys.argv[1]}", rank=rank, world_size=size)
    total = torch.ones(1, device="cuda")
    work = dist.all_reduce(total, async_op=True)  # <- here
    doubled = total * 2  # <- here
    work.wait()
    assert doubled.item() == 2 * size
    all_here.wait()
    dist.destroy_process_group()


if __name__ == "__main__":
    folder = tempfile.TemporaryDirectory()
    barrier = mp.get_context(sys.argv[2]).Barrier(3)
    mp.start_processes(train, (3, barrier), nprocs=3, start_method=sys.argv[2])
    assert Path(folder.name).exists()
    print("the parent went on")
