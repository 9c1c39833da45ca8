import os
import time
from datetime import timedelta

import torch
import torch.distributed as dist

os.environ["TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC"] = "100"  # Else the watchdog takes a minute to end the rank.
dist.init_process_group("nccl")
rank = dist.get_rank()
torch.cuda.set_device(rank)
x = torch.ones(4, device="cuda")
for step in range(2):
    early = dist.irecv(x, 1) if rank == 0 else None
    time.sleep(4 * step)  # As if it ran kernels that take a GPU no time.
    (early or dist.isend(x, 0)).wait()
    torch.cuda.synchronize()
    dist.distributed_c10d._set_pg_timeout(timedelta(seconds=0.5))
dist.destroy_process_group()
