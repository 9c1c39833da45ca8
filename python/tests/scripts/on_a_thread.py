"""The thread outlives the script's last line. With --swap, each rank receives before it sends."""

import sys
import threading
import time

import torch
import torch.distributed as dist


def exchange(peer, swap):
    time.sleep(0.5)
    dist.all_reduce(torch.ones(4, device="cuda"))
    if swap:
        receive = dist.irecv(torch.empty(4), peer)  # <- here
        send = dist.isend(torch.ones(4), peer)  # <- here
        receive.wait()
        send.wait()


dist.init_process_group("nccl")
dist.barrier()
threading.Thread(target=exchange, args=(1 - dist.get_rank(), "--swap" in sys.argv)).start()
