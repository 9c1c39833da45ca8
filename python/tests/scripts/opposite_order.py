import torch
import torch.distributed as dist

dist.init_process_group("nccl")
groups = [dist.new_group(), dist.new_group()]
if dist.get_rank() == 0:
    dist.all_reduce(torch.ones(4), group=groups[0])  # <- here
    dist.all_reduce(torch.ones(4), group=groups[1])  # <- here
else:
    dist.all_reduce(torch.ones(4), group=groups[1])  # <- here
    dist.all_reduce(torch.ones(4), group=groups[0])  # <- here
