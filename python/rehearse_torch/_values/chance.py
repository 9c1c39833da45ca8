"""Notes what rightly makes a job differ from its run on one rank: random numbers, and batch statistics."""

import os
import random
import sys
import warnings
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rehearse_torch import _native
from rehearse_torch._device.native import current_kernel
from rehearse_torch._device.unseen import Unseen
from rehearse_torch._patching import Wrapper, around, untraced
from rehearse_torch._status import append_line
from rehearse_torch._values.reading import digest_of

BATCH_NORM = "batch_norm"
_UNUSED = 624  # The position of a Mersenne Twister that has only been seeded.


def noted_in(folder: Path) -> set[tuple[str, str]]:
    """For each draw its source, and a text that is equal only where the numbers are."""
    path = folder / "chance"
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {(source, rest) for source, _, rest in (line.partition(" ") for line in lines)}


class Chance:
    """It hooks the CPU's kernels, which compute the virtual GPU's too. Data loaders' workers inherit it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "chance"
        self._has_normalised: set[int] = set()  # The ids of processes.
        self._library: Any = torch.library.Library("aten", "IMPL")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # That a kernel is replaced.
            for name in torch._C._dispatch_get_all_op_names():
                if name.startswith("aten::") and torch._C._dispatch_has_kernel_for_dispatch_key(name, "CPU"):
                    self._hook(name.removeprefix("aten::"))
        if numpy := sys.modules.get("numpy"):
            around(numpy.random, "default_rng")(self._make_numpy_generator)

    def finish(self) -> None:
        """Python's and NumPy's own generators are judged by where they end."""
        state = random.getstate()[1]
        if state[-1] != _UNUSED:
            self._note("random", hash(state))
        if numpy := sys.modules.get("numpy"):
            _, key, position, *_ = numpy.random.get_state()
            if position != _UNUSED:
                self._note("numpy.random", zlib.crc32(key.tobytes()), position)

    def _note(self, source: str, *marks: object) -> None:
        if self._path.parent.exists():
            append_line(self._path, f"{source} {marks!r}")

    def _hook(self, name: str) -> None:
        base, _, overload = name.partition(".")
        parameters = [
            parameter.name for parameter in torch._C._get_schema(f"aten::{base}", overload).arguments
        ]
        if "generator" in parameters:
            note = partial(self._note_draw, base)
        elif base in ("native_batch_norm", "_native_batch_norm_legit", "_batch_norm_with_update"):
            note = partial(self._note_batch)
        else:
            return
        kernel = partial(_run_noted, current_kernel(name, "CPU"), parameters, note)
        self._library.m.impl(name, "CPU", kernel, True)

    def _note_draw(self, name: str, arguments: dict[str, Any]) -> None:
        tensors = [value for value in arguments.values() if isinstance(value, Tensor)]
        # First weights are compared by themselves, and a data loader's seed shows in what is drawn with it.
        is_seed = (
            name == "random_" and not tensors[0].dim() and "from" not in arguments and "to" not in arguments
        )
        if is_seed or (tensors and isinstance(tensors[0], torch.nn.Parameter)):
            return
        state = (arguments.get("generator") or torch.default_generator).get_state()
        self._note(name, digest_of(state).value, [tuple(tensor.shape) for tensor in tensors])

    def _note_batch(self, arguments: dict[str, Any]) -> None:
        """Only the first, since later inputs also differ for any fault. Instance norms pass one sample."""
        batch = arguments["input"]
        if arguments.get("training", True) and len(batch) > 1 and os.getpid() not in self._has_normalised:
            self._has_normalised.add(os.getpid())
            copy = batch.clone(memory_format=torch.contiguous_format)  # No unfinished work has this one.
            self._note(BATCH_NORM, digest_of(copy).value)

    def _make_numpy_generator(self, real: Wrapper, *args: Any, **kwargs: Any) -> Any:
        generator = real(*args, **kwargs)
        if _native.is_recording():
            self._note("numpy.random.default_rng", zlib.crc32(repr(generator.bit_generator.state).encode()))
        return generator


@untraced
def _run_noted(
    kernel: Callable[..., Any],
    parameters: list[str],
    note: Callable[[dict[str, Any]], None],
    keys: Any,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    with Unseen():
        note(dict(zip(parameters, args, strict=False)) | kwargs)
    return kernel(keys, *args, **kwargs)
