"""Puts a function of ours around one of PyTorch's or Python's."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from torch._C._dynamo import eval_frame

Wrapper = Callable[..., Any]
_Function = TypeVar("_Function", bound=Wrapper)


def untraced(function: _Function) -> _Function:
    """Inside `torch.compile`, Dynamo takes up every Python frame that begins, even in a kernel."""
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return function


def wrap(owner: object, name: str, wrapper: Wrapper) -> None:
    """`wrapper` gets the original function, and then the arguments. Its caller is two frames up."""
    real = getattr(owner, name)

    @functools.wraps(real)
    @untraced
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(real, *args, **kwargs)

    vars(wrapped)["_torchdynamo_disable"] = True  # Dynamo must call it, and not trace it.
    setattr(owner, name, wrapped)


def around(owner: object, *names: str) -> Callable[[Wrapper], None]:
    """As `wrap`, for a decorator. Names that this release of PyTorch lacks are left out."""

    def decorate(wrapper: Wrapper) -> None:
        for name in names:
            if hasattr(owner, name):
                wrap(owner, name, wrapper)

    return decorate
