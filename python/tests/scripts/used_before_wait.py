"""Each marked line is a race of its own."""

import io

import torch
import torch.distributed as dist


def pending():
    tensor = torch.ones(1, device="cuda")
    works.append(dist.all_reduce(tensor, async_op=True))
    return tensor


dist.init_process_group("nccl")
works = []
pending().to("cpu")  # <- here
pending().to(device=torch.device("cpu"), non_blocking=True)  # <- here
print(pending())  # <- here
print(f"{pending()}")  # <- here
pending().__array__()  # <- here
torch.save(pending(), io.BytesIO())  # <- here
with torch.inference_mode():
    pending().to(torch.float16)  # <- here
    bool(pending())  # <- here
    pending().to(torch.float32).reshape(1, 1)
pending().to("cuda").to(torch.ones(1).device)

x = torch.ones(4)
works.append(dist.group.WORLD.allreduce([x]))
x.add_(1)  # <- here
for work in works:
    work.wait()

peer, b = 1 - dist.get_rank(), torch.zeros(8)
messages = [dist.P2POp(dist.isend, b[:4], peer), dist.P2POp(dist.irecv, b[2:6], peer)]
for work in dist.batch_isend_irecv(messages):  # <- here
    work.wait()
