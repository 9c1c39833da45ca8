"""Follows the waits in PyTorch's key-value stores, through which ranks can meet without any group."""

import sys
from collections import Counter
from typing import Any

import torch.distributed as dist
from torch._C._distributed_c10d import Store
from torch.distributed import distributed_c10d

from rehearse_torch._host import _patience, _threads
from rehearse_torch._host._groups import Groups
from rehearse_torch._log import Log
from rehearse_torch._patching import Wrapper, around
from rehearse_torch._stacks import is_users


def install(log: Log, groups: Groups) -> None:
    barriers: Counter[str] = Counter()

    # The last three do not block, but a loop around one does.
    @around(Store, "get", "wait", "multi_get", "queue_pop", "barrier", "check", "add", "compare_set")
    def wait(real: Wrapper, *args: Any, **kwargs: Any) -> Any:
        if _threads.is_recorded() and is_users(sys._getframe(2).f_code.co_filename):
            log.gap("a wait on a store")
        with _patience.waiting_for_ranks():
            return real(*args, **kwargs)

    @around(distributed_c10d, "_store_based_barrier")
    def barrier(
        real: Wrapper, rank: int, store: Any, name: str, count: int, *args: Any, **kwargs: Any
    ) -> Any:
        group = groups.named(name)
        if not _threads.is_recorded():
            return real(rank, store, name, count, *args, **kwargs)
        is_local = group is not None and count == len(group.members) < dist.get_world_size()
        members = group.members if group and is_local else range(count)
        barriers[name] += 1
        backend = "nccl" if "nccl" in dist.get_backend() else "gloo"
        with groups.meeting(f"barrier {name}/{barriers[name]}", "store barrier", members, backend):
            return real(rank, store, name, count, *args, **kwargs)
