"""Flex attention runs in PyTorch's unfused form, which must not hold the host."""

import importlib
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from rehearse_torch._log import Log


class _ConstantsOnDevice(TorchFunctionMode):
    """Copying a number to the device waits for the stream, and cannot be captured. Filling is a kernel."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.tensor and isinstance(args[0], int | float):
            return torch.full((), args[0], **(kwargs or {}))
        return func(*args, **(kwargs or {}))


def install(log: Log) -> None:
    module: Any = importlib.import_module("torch._higher_order_ops.flex_attention")
    unfused = module._math_attention_inner

    def scores_of(*args: Any, **kwargs: Any) -> Any:
        if log.is_open:
            log.replacement("flex attention's fused kernel", "an unfused form that stores all scores")
        with _ConstantsOnDevice():
            return unfused(*args, **kwargs)

    module._math_attention_inner = scores_of
