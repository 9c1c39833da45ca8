"""Logs the host's accesses to pinned memory, and to memory that gloo has used.

A dispatch mode would change which kernels a job runs. Instead each recorded thread includes a dispatch key
that PyTorch has no use for, just above those of the CPU and CUDA. Operators fall through it at no cost until
there is something to watch, and then they get kernels there.
"""

import functools
import sys
import warnings
import weakref
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.library import Library, fallthrough_kernel

from rehearse_torch import _native
from rehearse_torch._host import _threads
from rehearse_torch._host._calls import tensors_in
from rehearse_torch._host._memory import Memory, Storage, is_pinned
from rehearse_torch._host._ranges import ranges_of, storage_of
from rehearse_torch._log import NONE, Kind, Log, encode
from rehearse_torch._patching import Wrapper, around, untraced

_KEY_NAME = "FPGA"
_KEY = torch._C._dispatch_key_parse(_KEY_NAME)
_KEYS = torch._C.DispatchKeySet(_KEY)
_CPU = torch._C.DispatchKey.CPU

_DEVICE_KERNELS = ("CPU", "CUDA", "Meta")
_EXPLICIT_KERNELS = ("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")

_HOST, _HOST_FOR_VALUE = 1, 2  # `Processor` in the log.

# These take a tensor only for its shape, or only change how it is seen.
_METADATA_PREFIXES = ("new_", "sym_", "is_", "set_", "record_stream", "_has_", "_unsafe_view", "unsafe_split")
_METADATA_SUFFIXES = ("_like", "_dim", "_metadata")

# These give the program an answer that depends on the data.
_VALUE_READS = ("_local_scalar_dense", "equal", "allclose", "nonzero")

# Told of the target and the source of each copy to the device, and of each from it.
on_upload: Callable[[torch.Tensor, torch.Tensor], None] = lambda target, source: None  # noqa: E731
on_download = on_upload


def observe_this_thread() -> None:
    torch._C._dispatch_tls_set_dispatch_key_included(_KEY, True)


def unobserved() -> Any:
    """gloo's threads take over the dispatch keys of the thread that gives them work."""
    return torch._C._ExcludeDispatchKeyGuard(_KEYS)


def _is_observed() -> bool:
    """Not so within an operator, be it PyTorch's or the virtual GPU's."""
    return (torch._C._dispatch_tls_local_include_set() - torch._C._dispatch_tls_local_exclude_set()).has(_KEY)


def _has_kernel(name: str, *keys: str) -> bool:
    return any(torch._C._dispatch_has_kernel_for_dispatch_key(name, key) for key in keys)


class _Operator:
    def __init__(self, name: str) -> None:
        namespace, _, rest = name.partition("::")
        self.name, _, overload = rest.partition(".")
        self._op = getattr(getattr(getattr(torch.ops, namespace), self.name), overload or "default")
        parameters = self._op._schema.arguments
        self._slots = [i for i, p in enumerate(parameters) if str(p.type) in ("Tensor", "Optional[Tensor]")]
        is_metadata = torch.Tag.inplace_view in self._op.tags
        self._uses = [
            (i, p.name, bool(p.alias_info and p.alias_info.is_write))
            for i, p in enumerate(parameters)
            if "Tensor" in str(p.type) and not is_metadata
        ]

    def accesses(self, args: Any, kwargs: Any) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        reads: list[torch.Tensor] = []
        writes: list[torch.Tensor] = []
        for i, name, is_written in self._uses:
            (writes if is_written else reads).extend(
                tensors_in(args[i] if i < len(args) else kwargs.get(name))
            )
        return reads, writes

    def run(self, keys: Any, args: Any, kwargs: Any) -> Any:
        # A number that stood in for a tensor arrives as a number, and cannot be passed on as it came.
        numbers = [i for i in self._slots if i < len(args) and isinstance(args[i], (int, float, complex))]
        if numbers and torch._C._should_allow_numbers_as_tensors(self.name):
            return self._op(*args, **kwargs)
        if numbers:
            like, args = next(iter(tensors_in(args)), 0), list(args)
            for i in numbers:
                args[i] = torch.scalar_tensor(args[i], dtype=torch.result_type(like, args[i]))
        return self._op.redispatch(keys.remove(_KEY), *args, **kwargs)


_operator = functools.cache(_Operator)


class Accesses:
    def __init__(self, log: Log, memory: Memory) -> None:
        self._log = log
        self._memory = memory
        self._libraries: dict[str, Library] = {}
        self._is_watching = False
        self._placed: weakref.WeakSet[Storage] = weakref.WeakSet()
        self._arrays: weakref.WeakKeyDictionary[Storage, list[weakref.ref[Any]]] = weakref.WeakKeyDictionary()
        self.on_access: Callable[[list[torch.Tensor], list[torch.Tensor]], None] = lambda reads, writes: None
        # Under NCCL's rules, taking any value waits for the calls before it.
        self.has_call_since_value = False
        self._copies: dict[str, Callable[..., Any]] = {
            "aten::copy_": self._copy,
            "aten::_foreach_copy_": self._copy_each,
        }
        self._let_operators_through()
        self._follow_methods()
        if torch.backends.cuda.is_built():
            for name in self._copies:
                self._register(name, self._copies[name])

    def watch(self) -> None:
        with self._log.lock:
            if self._is_watching:
                return
            self._is_watching = True
            around(torch.Tensor, "data_ptr")(self._data_ptr)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # That a kernel is replaced.
                for name in filter(_uses_memory, torch._C._dispatch_get_all_op_names()):
                    self._register(name, self._copies.get(name) or functools.partial(self._observe, name))

    def require_no_array(self, tensors: list[torch.Tensor]) -> None:
        """For memory that is about to be used while the host goes on."""
        for storage in map(storage_of, tensors):
            if storage is not None and any(array() is not None for array in self._arrays.get(storage, ())):
                self._log.gap("a NumPy array whose memory an asynchronous copy or call uses")

    def _place(self, pinned: Storage) -> None:
        """The host's allocator reuses its blocks too, so a report must not name their first tensor."""
        if pinned not in self._placed:
            self._placed.add(pinned)
            _native.place(pinned.data_ptr(), pinned.nbytes(), self._log.here())

    def _register(self, name: str, kernel: Callable[..., Any]) -> None:
        namespace = name.partition("::")[0]
        if namespace not in self._libraries:
            self._libraries[namespace] = Library(namespace, "IMPL")
        has_keys = kernel is not fallthrough_kernel
        self._libraries[namespace].impl(name, kernel, _KEY_NAME, with_keyset=has_keys, allow_override=True)

    def _let_operators_through(self) -> None:
        self._libraries["_"] = Library("_", "IMPL")
        self._libraries["_"].fallback(fallthrough_kernel, _KEY_NAME)
        settled = {"aten::copy_"}

        def let_through(name: str) -> None:
            """Or the key would choose the operator's generic kernel over that of the device."""
            is_generic = _has_kernel(name, *_EXPLICIT_KERNELS, "CompositeImplicitAutograd")
            if name in settled or not _has_kernel(name, *_DEVICE_KERNELS):
                return
            if name.startswith("aten::") and _has_kernel(name, "BackendSelect"):  # It skips no fallthrough.
                self._register(name, functools.partial(_pass_on, name))
            elif is_generic and not (self._is_watching and _uses_memory(name)):
                self._register(name, fallthrough_kernel)
            else:
                return
            settled.add(name)

        for name in torch._C._dispatch_get_all_op_names():
            let_through(name)

        @around(Library, "impl")
        def implement(real: Wrapper, library: Library, op: Any, *args: Any, **kwargs: Any) -> None:
            real(library, op, *args, **kwargs)
            name = op.name() if isinstance(op, torch._ops.OpOverload) else op
            name = name if "::" in name else f"{library.ns}::{name}"
            if library not in self._libraries.values() and torch._C._dispatch_has_kernel(name):
                let_through(name)

    @untraced
    def _observe(self, name: str, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        operator = _operator(name)
        with unobserved(), torch._C.DisableTorchFunction():
            if keys.has(_CPU) and _threads.is_recorded():
                title = "item" if operator.name == "_local_scalar_dense" else operator.name
                self._log_kernel(title, *operator.accesses(args, kwargs), operator.name in _VALUE_READS)
            return operator.run(keys, args, kwargs)

    @untraced
    def _copy(self, keys: Any, target: torch.Tensor, source: Any, non_blocking: bool = False) -> Any:
        args = (target, source, non_blocking)
        with torch._C.DisableTorchFunction():
            crosses_bus = (
                keys.has(_CPU) and isinstance(source, torch.Tensor) and target.is_cuda != source.is_cuda
            )
            if not (crosses_bus and _threads.is_recorded()):
                return self._observe("aten::copy_", keys, *args)
            on_host = source if target.is_cuda else target
            # The virtual GPU logs a copy of pinned memory, unless the host first packs it elsewhere.
            is_logged = storage_of(on_host) is not None and is_pinned(on_host) and _is_dense(on_host)
            if is_logged and non_blocking:  # Only a copy that outlasts its call can race with the host.
                self.watch()
                self.require_no_array([on_host])
                self._place(on_host.untyped_storage())
            if not is_logged and target.is_cuda:
                self._log_kernel("copy_", [source], [], False)
            result = _operator("aten::copy_").run(keys, args, {})
            (on_upload if target.is_cuda else on_download)(target, source)
            if not is_logged and source.is_cuda:
                self._log_kernel("copy_", [], [target], False)
            return result

    @untraced
    def _copy_each(self, keys: Any, targets: Any, sources: Any, non_blocking: bool = False) -> None:
        """Across the bus, PyTorch too copies one tensor after another."""
        with torch._C.DisableTorchFunction():
            crosses_bus = len({tensor.is_cuda for tensor in (*targets, *sources)}) > 1
            if not crosses_bus or len(targets) != len(sources):
                self._observe("aten::_foreach_copy_", keys, targets, sources, non_blocking)
                return
            for target, source in zip(targets, sources, strict=True):
                target.copy_(source, non_blocking)

    def _log_kernel(
        self, name: str, reads: Sequence[torch.Tensor], writes: Sequence[torch.Tensor], gives_value: bool
    ) -> None:
        if not self._is_watching:
            return
        written = list(filter(self._memory.is_watched, writes))
        read = [t for t in reads if self._memory.is_watched(t) and not any(t is other for other in written)]
        if not (read or written or (gives_value and self.has_call_since_value)):
            return
        self.on_access(read, written)
        self.has_call_since_value &= not gives_value
        stack = self._log.here()
        operands = [self._memory.kernel_operands(tensors, stack) for tensors in (read, written)]
        processor = _HOST_FOR_VALUE if gives_value else _HOST
        fields = encode(stack, NONE, self._log.text(name), *operands, processor, 0)
        # The virtual GPU may have logged a copy of pinned memory since.
        if fields not in _threads.own.last_kernels or any(map(is_pinned, read + written)):
            _threads.own.last_kernels.add(fields)
            self._log.write(Kind.KERNEL, fields)

    def _follow_methods(self) -> None:
        """These read memory without an operator. Printing goes through them or through operators."""

        def reading(name: str) -> Wrapper:
            def read(real: Wrapper, tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
                result = real(tensor, *args, **kwargs)
                if not (_threads.is_recorded() and _is_observed()):
                    return result
                with torch._C.DisableTorchFunction():
                    storage = storage_of(tensor) if tensor.is_cpu and torch._C._has_storage(tensor) else None
                    if storage is not None:
                        self._log_kernel(name, [tensor], [], True)
                    if storage is not None and name == "numpy":
                        alive = [array for array in self._arrays.get(storage, ()) if array() is not None]
                        self._arrays[storage] = [*alive, weakref.ref(result)]
                        if self._is_watching and self._memory.is_watched(tensor):
                            self._notice_writes(tensor, result, real(tensor, *args, **kwargs))
                return result

            return read

        for method, name in (("tolist", "tolist"), ("numpy", "numpy"), ("_reduce_ex_internal", "save")):
            around(torch.Tensor, method)(reading(name))

    def _data_ptr(self, real: Wrapper, tensor: torch.Tensor) -> Any:
        """safetensors reads through the address. Most others only compare it, which is no access."""
        if sys._getframe(2).f_globals.get("__name__") == "safetensors.torch" and _threads.is_recorded():
            with torch._C.DisableTorchFunction():
                self._log_kernel("save", [tensor], [], True)
        return real(tensor)

    def _notice_writes(self, tensor: torch.Tensor, array: Any, twin: Any) -> None:
        """A write through a NumPy array shows only in its bytes, which `twin` has too when the array dies.

        After a hand-over, the writer may have been another thread.
        """

        def place() -> tuple[int | None, int]:
            return _threads.own.number, len(_threads.own.known)

        made_at, before = place(), zlib.crc32(twin.tobytes())

        def compare() -> None:
            if _threads.is_recorded() and place() == made_at and zlib.crc32(twin.tobytes()) != before:
                with torch._C.DisableTorchFunction():
                    self._log_kernel("numpy", [], [tensor], False)

        weakref.finalize(array, compare).atexit = False


def _is_dense(tensor: torch.Tensor) -> bool:
    return ranges_of(tensor, with_repeats=True)[0].length == tensor.nbytes


@untraced
def _pass_on(name: str, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _operator(name).run(keys, args, kwargs)


def _uses_memory(name: str) -> bool:
    """Operators that are only made of others, and factories, are seen through what they call."""
    base, _, overload = name.partition(".")
    short = base.removeprefix("aten::")
    if short == base or short.startswith(_METADATA_PREFIXES) or short.endswith(_METADATA_SUFFIXES):
        return False
    if not _has_kernel(name, "CPU", *_EXPLICIT_KERNELS) or _has_kernel(name, "BackendSelect"):
        return False
    schema = torch._C._get_schema(base, overload)
    is_view = any(result.alias_info and not result.alias_info.is_write for result in schema.returns)
    return not is_view and "name" not in overload.lower()  # Python cannot pass on the names of axes.
