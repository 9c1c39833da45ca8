"""The opening that the other scripts share."""

import os

import torch
import torch.distributed as dist


def start(backend="nccl", *, eager=True):
    """Returns the rank and its device."""
    rank = int(os.environ["LOCAL_RANK"])
    device = torch.device("cpu") if backend == "gloo" else torch.device("cuda", rank)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group(backend, device_id=device if eager and device.type == "cuda" else None)
    return rank, device
