"""`--shapes-only`: which operators are not computed, and what the host then reads."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from rehearse_torch import _native
from rehearse_torch._device.memory import host_view
from rehearse_torch._log import Log


class Skipping:
    def __init__(self, log: Log) -> None:
        self._log = log
        self.has_begun = False
        # A mask of a large tensor may itself be small. What follows from it is not computed either.
        self._masks: set[int] = set()

    def skips(self, most_bytes: int, reads: Sequence[Tensor], writes: Sequence[Tensor] = ()) -> bool:
        """`most_bytes` is the size of the operator's largest argument or result."""
        limit = _native.most_bytes_computed()
        if most_bytes > limit and not self.has_begun:
            self.has_begun = True
            if self._log.is_open:
                self._log.replacement(f"operators on more than {limit} bytes", "kernels that compute nothing")
        if most_bytes > limit or not self._masks:
            return most_bytes > limit
        if any(tensor.data_ptr() in self._masks for tensor in reads):
            return True
        self._masks.difference_update(tensor.data_ptr() for tensor in writes)
        return False

    def placeholder(self, name: str, outputs: Sequence[Tensor]) -> Callable[[], object]:
        """A kernel that fills the small outputs, since the host may branch on them.

        They are those of an empty input, so `while bad.any()` and `while not good.all()` both end.
        """
        small = [tensor for tensor in outputs if 0 < tensor.nbytes <= _native.most_bytes_computed()]
        self._masks.update(t.data_ptr() for t in small if t.dtype == torch.bool and t.numel() > 1)
        views = [host_view(tensor) for tensor in small]
        return lambda: [view.fill_(name == "all") for view in views]

    def forget(self, address: int) -> None:
        """A new tensor lies there."""
        self._masks.discard(address)
