"""Device tensors as the CPU and the call log see them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rehearse_torch._dtypes import dtype_number

CPU, META = torch.device("cpu"), torch.device("meta")
_FIRST_ADDRESS = 4096  # A storage cannot begin at 0.


class Layout(NamedTuple):
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype

    @staticmethod
    def of(tensor: Tensor) -> "Layout":
        return Layout(tuple(tensor.shape), tensor.stride(), tensor.dtype)

    def empty(self, device: torch.device) -> Tensor:
        return torch.empty_strided(self.sizes, self.strides, dtype=self.dtype, device=device)

    def span(self) -> int:
        """The elements from the first to the last, with those between."""
        if 0 in self.sizes:
            return 0
        return 1 + sum((size - 1) * stride for size, stride in zip(self.sizes, self.strides, strict=True))


def map_tensors(function: Callable[[Tensor], Any], values: Any) -> Any:
    """`values` is a tensor, a list or tuple of such values, or anything else, which stays."""
    if isinstance(values, Tensor):
        return function(values)
    if isinstance(values, list):
        return [map_tensors(function, value) for value in values]
    if isinstance(values, tuple):
        return tuple(map_tensors(function, value) for value in values)
    return values


def tensors_in(values: Any) -> list[Tensor]:
    found: list[Tensor] = []
    map_tensors(found.append, values)
    return found


@cache
def _address_space(dtype: torch.dtype) -> Tensor:
    storage = torch._C._construct_storage_from_data_pointer(_FIRST_ADDRESS, CPU, 1 << 60)
    return torch.empty(0, dtype=dtype, device=CPU).set_(storage)


def host_view(tensor: Tensor) -> Tensor:
    """A CPU tensor on the same bytes. Like a real kernel, it lets the allocator reuse them."""
    if not tensor.numel():
        return Layout.of(tensor).empty(CPU)
    view = view_at(_address(tensor), tensor.dtype, tensor.shape, tensor.stride())
    if tensor.is_conj():
        view = view.conj()
    return view._neg_view() if tensor.is_neg() else view


def view_at(address: int, dtype: torch.dtype, sizes: Sequence[int], strides: Sequence[int]) -> Tensor:
    return _address_space(dtype).as_strided(sizes, strides, (address - _FIRST_ADDRESS) // dtype.itemsize)


def bytes_at(address: int, sizes: tuple[int, ...], strides: tuple[int, ...]) -> Tensor:
    return view_at(address, torch.uint8, sizes, strides)


def storage_address(tensor: Tensor) -> int:
    """Asking for the storage itself would add a reference to it, which autograd counts."""
    return tensor.data_ptr() - int(tensor.storage_offset()) * tensor.itemsize


def has_own_bytes(tensor: Tensor) -> bool:
    """Not so for one that is empty, freed, sparse or fake, or that wraps others."""
    is_plain = torch._C._has_storage(tensor) and not (_is_wrapper(tensor) or tensor.is_nested)
    is_plain = is_plain and not (tensor.is_meta or tensor.is_quantized or torch._is_functional_tensor(tensor))
    return is_plain and tensor.numel() > 0 and storage_address(tensor) > 0


def _is_wrapper(tensor: Tensor) -> bool:
    return torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python)


def _address(tensor: Tensor) -> int:
    if storage_address(tensor) <= 0:  # Its storage has been resized to nothing, as FSDP does.
        raise RuntimeError("The tensor has a non-zero number of elements, but its data is not allocated yet.")
    return tensor.data_ptr()


def operand(tensor: Tensor, is_written: bool) -> tuple[int, ...]:
    """As `_native.launch` takes it. A tensor without elements is left out."""
    if not tensor.numel():
        return ()
    kind = (dtype_number(tensor.dtype), tensor.itemsize)
    return (_address(tensor), is_written, *kind, tensor.dim(), *tensor.shape, *tensor.stride())
