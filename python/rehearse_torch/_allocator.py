"""Logs what PyTorch's caching allocator holds, and what held the device when it was full."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from rehearse_torch import _native
from rehearse_torch._log import Kind, Log, encode

_KERNELS_BETWEEN_READINGS = 16  # A reading costs as much as a kernel. The peaks are exact all the same.
_MOST_HOLDERS = 200


class Allocator:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._kernels = 0
        self._devices: set[int] = set()
        self._reading = (0, 0, 0, 0)
        self._last_failure = b""

    def install(self) -> None:
        for name in ("_cuda_resetPeakMemoryStats", "_accelerator_resetPeakStats"):
            setattr(torch._C, name, self._after_a_reading(getattr(torch._C, name)))
        observe = torch._C._cuda_attach_out_of_memory_observer  # type: ignore[attr-defined]
        torch.cuda._lazy_call(lambda: observe(self._note_failure))

    def _after_a_reading(self, reset: Callable[[int], None]) -> Callable[[int], None]:
        def read_and_reset(device: int) -> None:
            self.read()
            reset(device)

        return read_and_reset

    def count_kernel(self) -> None:
        self._kernels += 1
        if self._kernels % _KERNELS_BETWEEN_READINGS == 1:
            self.read()

    def read(self) -> None:
        """Of a rank that uses several devices, it reads the fullest."""
        if not (self._log.is_open and torch.cuda.is_initialized()):
            return
        self._devices.add(torch.cuda.current_device())
        peaks = self._reading[2:]
        readings = [(0, 0, *peaks)]
        for device in self._devices:
            statistics = torch._C._cuda_memoryStats(device)
            counts = (statistics["allocated_bytes"]["all"], statistics["reserved_bytes"]["all"])
            readings.append(tuple(count[which] for which in ("current", "peak") for count in counts))
        reading: Any = tuple(map(max, *readings))
        if reading != self._reading:
            self._reading = reading
            self._log.write(Kind.MEMORY_USE, *reading)

    def _note_failure(self, device: int, requested: int, capacity: int, free: int) -> None:
        """It is logged only if the script does not catch the error."""
        tensors: Counter[int] = Counter()
        held: Counter[int] = Counter()
        segments = [segment for segment in torch.cuda.memory_snapshot() if segment["device"] == device]
        for block in (block for segment in segments for block in segment["blocks"]):
            if block["state"] != "inactive":
                stack = _native.placed_by(block["address"])
                tensors[stack] += 1
                held[stack] += block["size"]
        holders = [encode(stack, tensors[stack], size) for stack, size in held.most_common(_MOST_HOLDERS)]
        reserved = sum(segment["total_size"] for segment in segments)
        self._last_failure = encode(self._log.here(), requested, capacity, reserved, holders)

    def explain(self, error: BaseException | None) -> None:
        """For the error that ends the rank."""
        while error is not None and not isinstance(error, torch.OutOfMemoryError):
            error = error.__cause__ or error.__context__
        if error is not None and self._last_failure:
            self._log.write(Kind.OUT_OF_MEMORY, self._last_failure)
