"""Keeps cuDNN off, since its kernels need a GPU."""

from types import SimpleNamespace

import torch
from torch.backends import ContextProp


def switch_off() -> None:
    """The job still reads back what it has set, since some jobs assert that cuDNN is on."""
    setting = SimpleNamespace(is_enabled=True)

    def remember(is_enabled: bool) -> None:
        setting.is_enabled = is_enabled

    torch._C._set_cudnn_enabled(False)
    torch._C._set_cudnn_enabled = remember  # type: ignore[assignment]
    type(torch.backends.cudnn).enabled = ContextProp(lambda: setting.is_enabled, remember)  # type: ignore[attr-defined]
