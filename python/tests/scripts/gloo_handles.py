"""gloo cancels a message whose handle is dropped, and never ends a second wait."""

import torch
import torch.distributed as dist
from start import start

rank, _ = start("gloo")
x = torch.ones(4)
if rank == 0:
    dist.isend(x, 1)  # <- here
    dist.send(x, 1, tag=1)
else:
    dist.recv(x, 0)
    work = dist.irecv(x, 0, tag=1)  # <- here
    work.wait()
    work.wait()  # <- here
