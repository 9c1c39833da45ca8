import torch
import torch.distributed as dist

dist.init_process_group("gloo")
losses = torch.ones(8 if dist.get_rank() == 0 else 7)
dist.all_reduce(losses)  # <- here
