"""Keeps the job's store on loopback, and alive for as long as any rank may need it."""

import importlib
import socket
from typing import Any

from torch._C._distributed_c10d import TCPStore

_kept: dict[int, TCPStore] = {}
_outlives_groups = True


def keep_no_longer() -> None:
    """A script that starts its own ranks has no `torchrun` whose store would outlive their groups."""
    global _outlives_groups
    _outlives_groups = False


def install() -> None:
    rendezvous: Any = importlib.import_module("torch.distributed.rendezvous")
    real = rendezvous._create_c10d_store

    def create_store(host: str, port: int, rank: int, *others: Any, **options: Any) -> Any:
        # PyTorch's own server would listen on every interface. It shares one that is already on the port.
        server = _kept.get(port) or (_serve(port) if rank == 0 else None)
        if server is not None and _outlives_groups:
            _kept[port] = server
        return real("127.0.0.1", port, rank, *others, **options)

    rendezvous._create_c10d_store = create_store


def _serve(port: int) -> TCPStore:
    listener = socket.create_server(("127.0.0.1", port)).detach()
    return TCPStore(
        "127.0.0.1",
        port,
        is_master=True,
        wait_for_workers=False,
        multi_tenant=True,
        master_listen_fd=listener,
    )
