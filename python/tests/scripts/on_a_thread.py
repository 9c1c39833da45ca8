"""The main thread waits for another, which waits for gloo. Each rank receives before it sends."""

import threading

import torch
import torch.distributed as dist
from start import start


def exchange(peer):
    dist.recv(torch.empty(4), peer)  # <- here
    dist.send(torch.ones(4), peer)  # <- here


rank, _ = start("gloo")
threading.Thread(target=exchange, args=(1 - rank,)).start()
