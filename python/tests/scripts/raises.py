import torch
import torch.distributed as dist

dist.init_process_group("gloo")
dist.barrier()
if dist.get_rank() == 1:
    raise ValueError("no data")  # <- here
dist.all_reduce(torch.ones(4))
