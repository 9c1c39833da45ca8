"""Follows the `float32` parameters that the user's lines make on the host as `Parameter(torch.empty(...))`.

The host's operators are not ours, so these are filled with a NaN that arithmetic passes on, and whose spare
bits say where it was made. A copy to the device turns it into marks.
"""

import ast
from functools import cache

import torch
from torch import Tensor

from rehearse_torch import _native
from rehearse_torch._device.launcher import Launcher
from rehearse_torch._device.memory import has_own_bytes, host_view, operand
from rehearse_torch._device.unseen import Unseen
from rehearse_torch._stacks import users_frame
from rehearse_torch._tracking.syntax import parsed
from rehearse_torch._tracking.unwritten import Unwritten, bounds_of

_POISON, _NUMBER_BITS = 0x7FD5_A000, 0xFFF
_SIGN_BIT = 0x8000_0000


class HostMemory:
    def __init__(self, unwritten: Unwritten, launcher: Launcher | None) -> None:
        self._unwritten = unwritten
        self._launcher = launcher
        self._numbers: dict[int, int] = {}  # By origin.

    def note_parameter(self, name: str, tensor: Tensor) -> None:
        """A module is given it under this name."""
        frame, log = users_frame(), self._unwritten.log
        if not (
            log.is_open and frame and _unwritten_parameter(frame.f_code.co_filename, frame.f_lineno) == name
        ):
            return
        with Unseen():
            if _can_be_poisoned(tensor) and len(self._numbers) <= _NUMBER_BITS:
                number = self._numbers.setdefault(self._unwritten.origin_here(log.here()), len(self._numbers))
                host_view(tensor).view(torch.int32).fill_(_POISON | number)

    def note_upload(self, target: Tensor, source: Tensor) -> None:
        with Unseen():
            found = self.poison_in(source) if has_own_bytes(target) else None
            if found and self._launcher and not torch.cuda.is_current_stream_capturing():
                origin, bounds = found[0], bounds_of(host_view(target), found[1].expand(target.shape))
                self._launcher.observe(operand(target, True), lambda: _native.mark_unwritten(bounds, origin))

    def poison_in(self, tensor: Tensor) -> tuple[int, Tensor] | None:
        """An origin, and a mask of the elements. Call it inside `Unseen`."""
        if not (self._numbers and _can_be_poisoned(tensor) and host_view(tensor).isnan().any()):
            return None
        bits = host_view(tensor).view(torch.int32)
        mask = bits & (_SIGN_BIT - 1 - _NUMBER_BITS) == _POISON
        # Poison that another rank has sent has that rank's number, which is as a rule the same.
        origins = list(self._numbers)
        number = int(bits[mask][0]) & _NUMBER_BITS if mask.any() else len(origins)
        return (origins[number], mask) if number < len(origins) else None


def _can_be_poisoned(tensor: Tensor) -> bool:
    return tensor.dtype == torch.float32 and tensor.is_cpu and has_own_bytes(tensor)


@cache
def _unwritten_parameter(path: str, line: int) -> str | None:
    """The name that this line gives to one."""
    file = parsed(path)
    match file.statement_at(line):
        case ast.Assign([ast.Attribute(attr=name)], ast.Call(maker, [ast.Call() as data, *_])) | ast.Expr(
            ast.Call(args=[ast.Constant(str(name)), ast.Call(maker, [ast.Call() as data, *_])])
        ) if file.full_name(maker).endswith(".Parameter"):
            function = file.full_name(data.func)
            takes_sizes = function in ("torch.Tensor", "torch.FloatTensor") and len(data.args) > 1
            return name if takes_sizes or function in ("torch.empty", "torch.empty_like") else None
    return None
