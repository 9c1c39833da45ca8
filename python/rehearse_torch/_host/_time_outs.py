"""Keeps NCCL's watchdog from ending a job whose kernels take the CPU far longer than they take a GPU.

No hang is missed, since the launcher sees for itself when all ranks are stuck.
"""

from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch.distributed import distributed_c10d

from rehearse_torch._patching import Wrapper, around

_ENDLESS = timedelta(days=365)


def _lift(owner: Any) -> None:
    """`owner` is a group, one of its backends, or what stands for a group on a rank outside it."""
    if isinstance(owner, dist.ProcessGroup):
        for device in owner._device_types:
            _lift(owner._get_backend(device))
    elif isinstance(owner, dist.ProcessGroupNCCL):
        owner.options._timeout = _ENDLESS


def install() -> None:
    if not dist.is_nccl_available():
        return

    @around(distributed_c10d, "_new_process_group_helper")
    def make(real: Wrapper, *args: Any, **kwargs: Any) -> Any:
        made = real(*args, **kwargs)
        _lift(made[0])
        return made

    @around(dist.ProcessGroup, "split_group")
    def split(real: Wrapper, *args: Any, **kwargs: Any) -> Any:
        made = real(*args, **kwargs)
        _lift(made)
        return made

    def shorten(real: Wrapper, owner: Any, *args: Any, **kwargs: Any) -> None:
        real(owner, *args, **kwargs)
        _lift(owner)

    for kind in dist.ProcessGroup, dist.ProcessGroupNCCL:
        around(kind, "set_timeout", "_set_default_timeout")(shorten)
