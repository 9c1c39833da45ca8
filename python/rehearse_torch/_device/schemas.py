"""What an ATen operator's schema says about its arguments."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from rehearse_torch._device.memory import tensors_in

# These update their running statistics, although their schemas do not say so.
_UNDECLARED_WRITERS = frozenset(
    (
        "native_batch_norm",
        "batch_norm_gather_stats",
        "batch_norm_gather_stats_with_counts",
        "batch_norm_update_stats",
    )
)


def find_operator(name: str) -> Any:
    """`name` is as in `add.Tensor`."""
    base, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, base), overload or "default")


class Schema:
    """A call's `values` are all its arguments, in the order of the schema."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.base = name.partition(".")[0]
        self.operator = find_operator(name)
        arguments, returns = self.operator._schema.arguments, self.operator._schema.returns
        self.names: list[str] = [argument.name for argument in arguments]
        self._defaults = [argument.default_value for argument in arguments]
        self._positional = sum(not argument.kwarg_only for argument in arguments)
        self._written = [i for i, argument in enumerate(arguments) if argument.is_write]
        self.outs = [i for i, argument in enumerate(arguments) if argument.is_out]
        takes_numbers = torch._C._should_allow_numbers_as_tensors(self.base)
        self._tensors = [i for i, a in enumerate(arguments) if str(a.type) == "Tensor" and not takes_numbers]
        # For each result, the argument that it is, if any.
        self.returned = [_aliased_argument(result, arguments) for result in returns]
        self.is_in_place = not self.outs and None not in self.returned

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        values = [*args, *self._defaults[len(args) :]]
        for name, value in kwargs.items():
            values[self.names.index(name)] = value
        for i in self._tensors:
            # PyTorch wraps numbers in tensors, which reach Python as numbers again.
            if isinstance(values[i], int | float | complex):
                dtype = torch.result_type(tensors_in(values)[0], values[i])
                values[i] = torch.tensor(values[i], dtype=dtype, device="cpu")
        return values

    def call(self, function: Callable[..., Any], values: Sequence[Any]) -> Any:
        count = self._positional
        return function(*values[:count], **dict(zip(self.names[count:], values[count:], strict=True)))

    def named(self, values: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.names, values, strict=True))

    def replace(self, values: list[Any], name: str, value: Any) -> None:
        if name in self.names:
            values[self.names.index(name)] = value

    def written(self, values: Sequence[Any]) -> list[int]:
        if self.base in _UNDECLARED_WRITERS and self.named(values).get("training", True):
            return [*self._written, self.names.index("running_mean"), self.names.index("running_var")]
        return self._written

    def accesses(self, values: Sequence[Any]) -> tuple[list[Tensor], list[Tensor]]:
        """The arguments on the device that are only read, and those that are written."""
        written = self.written(values)
        reads: list[Tensor] = []
        writes: list[Tensor] = []
        for i, value in enumerate(values):
            (writes if i in written else reads).extend(t for t in tensors_in(value) if t.is_cuda)
        return reads, writes

    def as_list(self, results: Any) -> list[Any]:
        return [results] if len(self.returned) == 1 else list(results) if self.returned else []

    def as_returned(self, results: list[Any]) -> Any:
        return results[0] if len(results) == 1 else tuple(results) or None


def _aliased_argument(result: Any, arguments: Sequence[Any]) -> int | None:
    aliases = [argument.alias_info and argument.alias_info.before_set for argument in arguments]
    return aliases.index(result.alias_info.before_set) if result.alias_info else None
