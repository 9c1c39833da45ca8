"""Names the tensors that optimisers hold, as the model's `state_dict` would without its wrappers."""

import gc
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from torch import Tensor, nn

from rehearse_torch._values.steps import Optimiser

_WRAPPERS = frozenset(("module", "_fsdp_wrapped_module", "_checkpoint_wrapped_module", "_orig_mod"))


class Stretch(NamedTuple):
    """Where FSDP1 has put some consecutive elements of a parameter."""

    shape: tuple[int, ...]  # Of the whole parameter.
    first: int  # Within that.
    offset: int  # Within the optimiser's tensor.
    length: int


class Part(NamedTuple):
    """An optimiser's tensor is one part, unless FSDP1 has flattened several parameters, or none, into it."""

    name: str
    stretch: Stretch | None = None
    replicas: tuple[int, ...] = ()  # The ranks on which FSDP1 keeps the same stretch.

    def within(self, tensor: Tensor) -> Tensor:
        if self.stretch is None or tensor.numel() == self.stretch.length:
            return tensor
        return tensor.detach().narrow(0, self.stretch.offset, self.stretch.length)


def plain_name(*paths: str) -> str:
    return ".".join(word for path in paths for word in path.split(".") if word and word not in _WRAPPERS)


_parts: WeakKeyDictionary[Optimiser, dict[int, list[Part]]] = WeakKeyDictionary()  # By the tensor's id.


def parts_of(optimiser: Optimiser) -> Iterator[tuple[Tensor, Part]]:
    tensors, known = optimiser.parameters(), _parts.setdefault(optimiser, {})
    if any(id(tensor) not in known for tensor in tensors):
        in_models = _parts_in_models()
        for number, tensor in enumerate(tensors):
            known[id(tensor)] = in_models.get(id(tensor), [Part(f"the optimiser's tensor {number}")])
    return ((tensor, part) for tensor in tensors for part in known[id(tensor)])


def _parts_in_models() -> dict[int, list[Part]]:
    """No hook sees a module that is copied or unpickled, so the collector is asked. The largest one names."""
    modules = [item for item in gc.get_objects() if issubclass(type(item), nn.Module)]
    modules = [module for module in modules if {"_modules", "_parameters"} <= vars(module).keys()]
    children = {id(child) for module in modules for child in module._modules.values()}
    models = [list(module.named_modules()) for module in modules if id(module) not in children]
    parts: dict[int, list[Part]] = {}
    for model in sorted(models, key=lambda model: (-len(model), [path for path, _ in model])):
        for path, module in model:
            if handle := vars(module).get("_handle"):
                parts = _flattened_parts(path, module, handle) | parts
            for name, parameter in module._parameters.items():
                parts.setdefault(id(parameter), [Part(plain_name(path, name))])
    return parts


def _flattened_parts(path: str, wrapper: Any, handle: Any) -> dict[int, list[Part]]:
    flat = getattr(handle, "flat_param", None)
    if flat is None:
        return {}
    originals: Sequence[Tensor] | None = flat._params
    parts: dict[int, list[Part]] = {id(tensor): [] for tensor in originals or [flat]}
    replicas = _replicas_of(wrapper)
    for i, shard in enumerate(flat._shard_param_infos):
        if shard.in_shard:
            offset = 0 if originals else shard.offset_in_shard
            stretch = Stretch(
                tuple(flat._shapes[i]), shard.intra_param_start_idx, offset, shard.numel_in_shard
            )
            part = Part(plain_name(path, flat._fqns[i]), stretch, replicas)
            parts[id(originals[i] if originals else flat)].append(part)
    return parts


def _replicas_of(wrapper: Any) -> tuple[int, ...]:
    from torch.distributed import distributed_c10d

    is_unsharded = wrapper.sharding_strategy.name == "NO_SHARD"
    group: Any = vars(wrapper).get("_inter_node_pg") or (wrapper.process_group if is_unsharded else None)
    return tuple(distributed_c10d._world.pg_group_ranks.get(group, ()))
