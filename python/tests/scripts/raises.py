import torch
import torch.distributed as dist

dist.init_process_group("nccl")
dist.barrier()
if dist.get_rank() == 1:
    raise ValueError("no data")
dist.all_reduce(torch.ones(4))  # <- here
