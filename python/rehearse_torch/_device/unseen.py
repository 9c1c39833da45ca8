"""Hides our own use of PyTorch from the job and from the recorder's other hooks."""

from types import TracebackType

import torch

_Key, _KeySet = torch._C.DispatchKey, torch._C.DispatchKeySet
_INCLUDED = _KeySet(_Key.BackendSelect)
_EXCLUDED = (
    _KeySet(_Key.AutogradFunctionality)
    | _KeySet(_Key.AutogradOther)
    | _KeySet(_Key.AutogradNestedTensor)
    | _KeySet(_Key.ADInplaceOrView)
    | _KeySet(_Key.AutocastCPU)
    | _KeySet(_Key.AutocastCUDA)
)


class Unseen:
    """Inside it, operators go straight to a backend.

    Dispatch modes and observers work through thread-local dispatch keys, all of which are dropped here.
    """

    __slots__ = ("_functions", "_keys")

    def __enter__(self) -> None:
        self._keys = torch._C._ForceDispatchKeyGuard(_INCLUDED, _EXCLUDED)
        self._functions = torch._C.DisableTorchFunction()
        self._keys.__enter__()
        self._functions.__enter__()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._functions.__exit__(kind, error, trace)
        self._keys.__exit__(kind, error, trace)
