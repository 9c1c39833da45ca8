import itertools
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
for step in itertools.count():
    dist.all_reduce(torch.ones(1))
    print("step", step)
    time.sleep(0.05)
