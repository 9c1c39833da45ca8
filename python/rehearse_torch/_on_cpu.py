"""Lets a script that was written for GPUs run on the CPU, and notes where its host would wait for them."""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import FileStore, PrefixStore, Store
from torch.distributed import device_mesh, distributed_c10d
from torch.nn.parallel import DistributedDataParallel
from torch.overrides import TorchFunctionMode

from rehearse_torch._recorder import Recorder

_TO_HOST = (torch.Tensor.cpu, torch.Tensor.tolist, torch.Tensor.numpy)


class OnCpu(TorchFunctionMode):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        if func in _TO_HOST and type(args[0]) in (torch.Tensor, torch.nn.Parameter):
            self._recorder.touch(args[0], func.__name__, writes=False)
            self._recorder.synchronize()
        if func in (torch.Tensor.to, torch._C._nn._parse_to):
            args = tuple(_on_cpu(argument) for argument in args)
        if "device" in kwargs:
            kwargs["device"] = _on_cpu(kwargs["device"])
        if kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        return func(*args, **kwargs)


def _on_cpu(device: Any) -> Any:
    """A plain number is a GPU too."""
    names_a_gpu = isinstance(device, (str, torch.device)) and str(device).startswith("cuda")
    return torch.device("cpu") if names_a_gpu or type(device) is int else device


def _change_arguments(owners: list[Any], name: str, change: Callable[[dict[str, Any]], None]) -> None:
    real = getattr(owners[0], name)
    signature = inspect.signature(real)

    @functools.wraps(real)
    def changed(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        change(bound.arguments)
        return real(*bound.args, **bound.kwargs)

    for owner in owners:
        if hasattr(owner, name):
            setattr(owner, name, changed)


def replace_cuda(recorder: Recorder, rank: int, world_size: int, store_path: Path) -> None:
    def use_gloo(arguments: dict[str, Any]) -> None:
        arguments.update(backend="gloo", pg_options=None, device_id=None)

    def start_on_gloo(arguments: dict[str, Any]) -> None:
        recorder.log.write("start", has_device_id=arguments.get("device_id") is not None)
        use_gloo(arguments)
        # Whatever address the script names, its ranks meet through the launcher's file.
        arguments.update(init_method=None, store=next(stores), rank=rank, world_size=world_size)

    def use_cpu_mesh(arguments: dict[str, Any]) -> None:
        arguments["device_type"] = "cpu"

    stores = _stores(store_path, world_size)
    _change_arguments([distributed_c10d, dist, device_mesh], "init_process_group", start_on_gloo)
    _change_arguments([distributed_c10d, dist, device_mesh], "new_group", use_gloo)
    _change_arguments([distributed_c10d, dist], "barrier", lambda given: given.update(device_ids=None))
    _change_arguments([device_mesh, dist], "init_device_mesh", use_cpu_mesh)
    _change_arguments([device_mesh.DeviceMesh], "__init__", use_cpu_mesh)
    _change_arguments(
        [DistributedDataParallel], "__init__", lambda given: given.update(device_ids=None, output_device=None)
    )
    cuda: Any = torch.cuda
    cuda.set_device = lambda device: None
    cuda.current_device = lambda: rank
    cuda.device_count = lambda: world_size
    cuda.synchronize = lambda device=None: recorder.synchronize(all_streams=True)


def _stores(path: Path, world_size: int) -> Iterator[Store]:
    """One for each time that the script starts its world."""
    store = FileStore(str(path), world_size)
    for life in itertools.count():
        yield PrefixStore(str(life), store)
