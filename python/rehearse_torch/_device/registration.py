"""Puts our kernels in PyTorch's dispatcher, where they serve every thread and C++ callers too."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from rehearse_torch._device import native
from rehearse_torch._device.host_steps import HOST_STEPS, Kernel, foreach
from rehearse_torch._device.launcher import Launcher
from rehearse_torch._device.memory import Layout, storage_address
from rehearse_torch._device.operators import Operator
from rehearse_torch._device.unseen import Unseen
from rehearse_torch._patching import untraced

# These launch no kernel, and stay as they are.
_HOST_ONLY = frozenset(
    [
        "_efficientzerotensor",
        "_fused_sdp_choice",
        "_local_scalar_dense",
        "_nested_view_from_buffer",
        "_reshape_alias",
        "_use_cudnn_ctc_loss",
        "_use_miopen_ctc_loss",
        "as_strided",
        "is_set_to",
        "record_stream",
        "set_",
        "unfold",
        "view",
        "view_as_complex",
        "view_as_real",
    ]
)
_ALLOCATING = ("empty.memory_format", "empty_strided", "resize_")
# These have one kernel for all backends, which reaches CUDA's code without the dispatcher.
_BYPASSING = ["convolution", "copy_", "ldexp.Tensor", "ldexp.out", "ldexp_"]
_OTHER_TENSORS = {
    "SparseCUDA": "sparse",
    "SparseCsrCUDA": "sparse",
    "NestedTensorCUDA": "nested",
    "QuantizedCUDA": "quantized",
}
# These make such tensors from plain ones.
_CONVERTING = {
    "_to_sparse": "sparse",
    "_nested_": "nested",
    "quantize_per_": "quantized",
    "_make_per_": "quantized",
}

_library: Any = torch.library.Library("aten", "IMPL")


def install(launcher: Launcher) -> None:
    names = [name[6:] for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch warns of a kernel that is replaced.
        for name in {*_with_kernel(names, "CUDA"), *_with_kernel(_BYPASSING, "CompositeExplicitAutograd")}:
            if name.partition(".")[0] not in _HOST_ONLY:
                native.keep(name)
                _library.m.impl(name, "CUDA", _kernel(name, launcher), False)
        for key, kind in _OTHER_TENSORS.items():
            for name in _with_kernel(names, key):
                _library.m.impl(name, key, _with_gap(native.current_kernel(name, key), kind, launcher), True)
    _place_resized_storages(launcher)
    torch._C._cuda_sleep = lambda _cycles: launcher.launch("sleep", 0, [], [], None)  # type: ignore[assignment]


def _with_kernel(names: list[str], key: str) -> list[str]:
    return [name for name in names if torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", key)]


def _kernel(name: str, launcher: Launcher) -> Kernel:
    if name in _ALLOCATING:
        return partial(_resize if name == "resize_" else _allocate, native.kept(name), launcher)
    for prefix, kind in _CONVERTING.items():
        if name.startswith(prefix):
            return _with_gap(native.kept(name), kind, launcher)

    @cache  # A job uses few of the operators.
    def prepared() -> Kernel:
        step = foreach(name) if name.startswith("_foreach_") else HOST_STEPS.get(name)
        operator = Operator(name, launcher)
        return partial(step, operator) if step else operator

    @untraced
    def kernel(*args: Any, **kwargs: Any) -> Any:
        with Unseen():
            return prepared()(*args, **kwargs)

    return kernel


def _with_gap(kernel: Kernel, kind: str, launcher: Launcher) -> Kernel:
    @untraced
    def with_gap(*args: Any, **kwargs: Any) -> Any:
        launcher.gap(f"a {kind} tensor on the GPU")
        return kernel(*args, **kwargs)

    return with_gap


@untraced
def _allocate(kernel: Callable[..., Tensor], launcher: Launcher, *args: Any, **kwargs: Any) -> Tensor:
    with Unseen():
        tensor = kernel(*args, **kwargs)
        launcher.place(tensor.data_ptr(), Layout.of(tensor).span() * tensor.itemsize)
        return tensor


@untraced
def _resize(
    kernel: Callable[..., Tensor], launcher: Launcher, tensor: Tensor, *args: Any, **kwargs: Any
) -> Tensor:
    with Unseen():
        before, kept = storage_address(tensor), Layout.of(tensor).span() * tensor.itemsize
        kernel(tensor, *args, **kwargs)
        if tensor.numel() and storage_address(tensor) != before:
            launcher.place(tensor.data_ptr(), tensor.nbytes, written=kept)
        return tensor


def _place_resized_storages(launcher: Launcher) -> None:
    """FSDP frees and allocates its parameters this way."""
    resize = torch.UntypedStorage.resize_

    @untraced
    def resize_(storage: torch.UntypedStorage, size: int) -> Any:
        kept = storage.nbytes()
        result = resize(storage, size)
        if storage.device.type == "cuda":
            launcher.place(storage.data_ptr(), size, written=kept)
        return result

    torch.UntypedStorage.resize_ = resize_  # type: ignore[method-assign,assignment]
