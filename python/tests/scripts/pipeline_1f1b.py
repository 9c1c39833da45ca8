import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.pipelining import PipelineStage, Schedule1F1B

dist.init_process_group("gloo")
rank, world = dist.get_rank(), dist.get_world_size()
stage = PipelineStage(nn.Linear(8, 8), rank, world, torch.device("cpu"))
schedule = Schedule1F1B(stage, n_microbatches=4, loss_fn=nn.MSELoss())
for _ in range(2):
    if rank == 0:
        schedule.step(torch.randn(8, 8))
    else:
        schedule.step(target=torch.randn(8, 8) if rank == world - 1 else None)
dist.destroy_process_group()
