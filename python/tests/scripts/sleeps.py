import time

import torch.distributed as dist

dist.init_process_group("gloo")
dist.barrier()
if dist.get_rank() == 1:
    # As if it were loading a data set.
    time.sleep(600)
dist.barrier()
