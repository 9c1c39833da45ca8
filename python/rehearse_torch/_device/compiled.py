"""Runs `torch.compile` without a GPU: Dynamo and AOTAutograd trace as usual, and operators run one by one."""

from typing import Any

import torch

from rehearse_torch._log import Log

_SUBSTITUTE = "aot_eager"
_EAGER_BACKENDS = "torch._dynamo.backends.debugging"  # The module of those that generate no code.


def install(log: Log) -> None:
    # Meta kernels and optimisers import Dynamo anyway. Here that happens once, and not on each rank.
    from torch._dynamo import lookup_backend

    def substitute(backend: Any, graph: torch.fx.GraphModule, inputs: list[Any], **_options: Any) -> Any:
        if log.is_open:
            log.replacement(f"torch.compile's backend {backend.compiler_name}", _SUBSTITUTE)
        return lookup_backend(_SUBSTITUTE)(graph, inputs)

    as_asked = torch._TorchCompileWrapper.__call__

    def unless_eager(backend: Any, *args: Any, **options: Any) -> Any:
        is_eager = getattr(
            backend.compiler_fn, "__module__", ""
        ) == _EAGER_BACKENDS or backend.compiler_name.startswith(_SUBSTITUTE)
        return (as_asked if is_eager else substitute)(backend, *args, **options)

    torch._TorchCompileInductorWrapper.__call__ = substitute  # type: ignore[method-assign,assignment]
    torch._TorchCompileWrapper.__call__ = unless_eager  # type: ignore[method-assign,assignment]
