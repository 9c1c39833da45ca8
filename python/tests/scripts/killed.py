import os
import signal

import torch
import torch.distributed as dist
from start import start

rank, device = start()
dist.all_reduce(torch.ones(4, device=device))
if rank == 1:
    os.kill(os.getpid(), signal.SIGSEGV)
