"""Under a PyTorch without CUDA, a job that wants a GPU would not run the code that it runs on a cluster."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

import torch
import torch.distributed as dist

from rehearse_torch._log import Log
from rehearse_torch._patching import Wrapper, around
from rehearse_torch._stacks import is_users
from rehearse_torch._status import refuse

_questions: list[str] = []  # About CUDA, that the script itself has asked.


def _refuse_cuda(*args: object, **kwargs: object) -> NoReturn:
    refuse(
        f"the script asks for CUDA or NCCL, and PyTorch {torch.__version__} in {sys.executable} has neither. "
        "The ordinary build runs here without a GPU; install it with:\n"
        f"  {sys.executable} -m pip install --force-reinstall torch"
    )


def refuse_if_cuda_was_missed() -> None:
    """For a rank that has failed."""
    if _questions:
        _refuse_cuda()


def install(log: Log) -> None:
    def noting(name: str, question: Callable[[], Any]) -> Callable[[], Any]:
        def ask() -> Any:
            if is_users(sys._getframe(1).f_code.co_filename):
                _questions.append(name)
                log.gap(f"{name}() under a PyTorch without CUDA")
            return question()

        return ask

    for module in (torch.cuda, torch.accelerator):
        for name in ("is_available", "device_count"):
            setattr(module, name, noting(f"{module.__name__}.{name}", getattr(module, name)))
    for name in ("_lazy_init", "set_device", "Stream", "Event"):
        if isinstance(real := getattr(torch.cuda, name), type):
            real.__new__ = _refuse_cuda  # type: ignore[method-assign]
        else:  # Dynamo wants a function of its own for each name.
            setattr(torch.cuda, name, lambda *args, **kwargs: _refuse_cuda())

    @around(dist.distributed_c10d, "_new_process_group_helper")
    def make_group(
        real: Wrapper, size: int, rank: int, members: list[int], backend: str, *args: Any, **kwargs: Any
    ) -> Any:
        if "nccl" in backend:
            _refuse_cuda()
        return real(size, rank, members, backend, *args, **kwargs)
