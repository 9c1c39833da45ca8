"""Passes on gloo, whose calls progress independently. Under NCCL's rules only the batch does."""

import torch
import torch.distributed as dist
from start import start

rank, _ = start("gloo")
peer, theirs = 1 - rank, torch.empty(4)
batch = [dist.P2POp(dist.irecv, theirs, peer), dist.P2POp(dist.isend, torch.ones(4), peer)]
for work in dist.batch_isend_irecv(batch):
    work.wait()
receive = dist.irecv(theirs, peer)  # <- here
send = dist.isend(torch.ones(4), peer)  # <- here
receive.wait()
send.wait()
