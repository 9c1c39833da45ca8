"""Lets a script that was written for GPUs run on the CPU, and notes where its host would wait for them."""

import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import FileStore, PrefixStore, Store
from torch.distributed import device_mesh, distributed_c10d
from torch.nn.parallel import DistributedDataParallel
from torch.overrides import TorchFunctionMode

from rehearse_torch._recorder import Recorder
from rehearse_torch._stacks import is_users

_TO_HOST = tuple(
    getattr(torch.Tensor, name) for name in ("cpu", "tolist", "numpy", "__array__", "__format__", "__repr__")
)

# What `tensor.device` gives. It stands for the GPU, and only its identity tells it from the host.
_OWN_DEVICE = torch.device("cpu")
_GET_DEVICE = inspect.getattr_static(torch.Tensor, "device").__get__


class OnCpu(TorchFunctionMode):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        if func == _GET_DEVICE:
            device = func(*args)
            return _OWN_DEVICE if device == _OWN_DEVICE else device
        if func in _TO_HOST:
            _read_on_host(self._recorder, args[0], func.__name__.strip("_"))
        # A library's "cpu" may be the device of a mesh, which stands for the GPU.
        if func is torch.Tensor.to and is_users(sys._getframe(1).f_code.co_filename):
            target = args[1] if len(args) > 1 else kwargs.get("device")
            if isinstance(target, (str, torch.device)) and str(target) == "cpu" and target is not _OWN_DEVICE:
                _read_on_host(self._recorder, args[0], "to", waits=not kwargs.get("non_blocking"))
        if func in (torch.Tensor.to, torch._C._nn._parse_to):
            args = tuple(_on_cpu(argument) for argument in args)
        if "device" in kwargs:
            kwargs["device"] = _on_cpu(kwargs["device"])
        if kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        return func(*args, **kwargs)


def _read_on_host(recorder: Recorder, tensor: torch.Tensor, operator: str, *, waits: bool = True) -> None:
    if type(tensor) in (torch.Tensor, torch.nn.Parameter):
        recorder.kernel(operator, [tensor])
        if waits:
            recorder.synchronize()


def _on_cpu(device: Any) -> Any:
    """A plain number is a GPU too."""
    names_a_gpu = isinstance(device, (str, torch.device)) and str(device).startswith("cuda")
    return _OWN_DEVICE if names_a_gpu or type(device) is int else device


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
        recorder.has_device_id = arguments.get("device_id") is not None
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
    cuda.current_stream = lambda device=None: SimpleNamespace(synchronize=recorder.synchronize)
    cuda.device.__init__ = lambda self, device: setattr(self, "idx", -1)  # Which selects none.
    _replace_generator()
    _replace_serialization(recorder)


def _replace_generator() -> None:
    real: Any = torch.Generator

    class StandIn(type):
        def __call__(cls, device: Any = "cpu") -> Any:
            return real(_on_cpu(device))

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, real)

        def __getattr__(cls, name: str) -> Any:
            return getattr(real, name)

    vars(torch)["Generator"] = StandIn("Generator", (), {"__module__": "torch"})


def _replace_serialization(recorder: Recorder) -> None:
    tensor_type: Any = torch.Tensor
    real_reduce = tensor_type._reduce_ex_internal

    def reduce(tensor: torch.Tensor, protocol: int) -> Any:
        _read_on_host(recorder, tensor, "save")
        return real_reduce(tensor, protocol)

    tensor_type._reduce_ex_internal = reduce
    torch.serialization.register_package(
        0, lambda storage: None, lambda storage, place: storage if place.startswith("cuda") else None
    )


def _stores(path: Path, world_size: int) -> Iterator[Store]:
    """One for each time that the script starts its world."""
    store = FileStore(str(path), world_size)
    for life in itertools.count():
        yield PrefixStore(str(life), store)
