"""Passes on gloo, whose calls progress independently."""

import torch
import torch.distributed as dist

dist.init_process_group("nccl")
peer = 1 - dist.get_rank()
theirs = torch.empty(4)
receive = dist.irecv(theirs, peer)  # <- here
send = dist.isend(torch.ones(4), peer)  # <- here
receive.wait()
send.wait()
