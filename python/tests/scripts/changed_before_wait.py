import torch
import torch.distributed as dist

dist.init_process_group("nccl")
gradient = torch.ones(4)
work = dist.all_reduce(gradient, async_op=True)  # <- here
gradient[:2] /= dist.get_world_size()  # <- here
work.wait()
