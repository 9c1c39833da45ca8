import os
import signal
import time

import torch
import torch.distributed as dist

dist.init_process_group("nccl")
dist.all_reduce(torch.ones(4))
if dist.get_rank() == 1:
    time.sleep(0.5)  # Until gloo has surely sent the other rank its data.
    os.kill(os.getpid(), signal.SIGKILL)
