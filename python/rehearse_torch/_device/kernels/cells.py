"""The fused LSTM and GRU cells. Each keeps what its backward pass needs in a workspace."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def _lstm(
    from_input: Tensor,
    from_hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None,
    hidden_bias: Tensor | None,
) -> tuple[Tensor, ...]:
    admit, keep, new, emit = (_biased(from_input, input_bias) + _biased(from_hidden, hidden_bias)).chunk(4, 1)
    admit, keep, new, emit = admit.sigmoid(), keep.sigmoid(), new.tanh(), emit.sigmoid()
    next_cell = keep * cell + admit * new
    return emit * next_cell.tanh(), next_cell, torch.cat((admit, keep, new, emit), 1)


def _lstm_backward(
    of_hidden: Tensor | None,
    of_cell: Tensor | None,
    cell: Tensor,
    next_cell: Tensor,
    workspace: Tensor,
    has_bias: bool,
) -> tuple[Tensor | None, ...]:
    admit, keep, new, emit = workspace.chunk(4, 1)
    squashed = next_cell.tanh()
    of_hidden = torch.zeros_like(cell) if of_hidden is None else of_hidden
    total = _biased(of_hidden * emit * (1 - squashed.square()), of_cell)
    parts = (
        total * new * admit * (1 - admit),
        total * cell * keep * (1 - keep),
        total * admit * (1 - new.square()),
        of_hidden * squashed * emit * (1 - emit),
    )
    of_gates = torch.cat(parts, 1)
    return of_gates, total * keep, of_gates.sum(0) if has_bias else None


def _gru(
    from_input: Tensor,
    from_hidden: Tensor,
    hidden: Tensor,
    input_bias: Tensor | None,
    hidden_bias: Tensor | None,
) -> tuple[Tensor, Tensor]:
    input_reset, input_keep, input_new = _biased(from_input, input_bias).chunk(3, 1)
    hidden_reset, hidden_keep, hidden_new = _biased(from_hidden, hidden_bias).chunk(3, 1)
    reset, keep = (input_reset + hidden_reset).sigmoid(), (input_keep + hidden_keep).sigmoid()
    new = (input_new + reset * hidden_new).tanh()
    return new + keep * (hidden - new), torch.cat((reset, keep, new, hidden, hidden_new), 1)


def _gru_backward(grad: Tensor, workspace: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    reset, keep, new, hidden, hidden_new = workspace.chunk(5, 1)
    of_keep = grad * (hidden - new) * keep * (1 - keep)
    of_new = grad * (1 - keep) * (1 - new.square())
    of_reset = of_new * hidden_new * reset * (1 - reset)
    of_input = torch.cat((of_reset, of_keep, of_new), 1)
    of_hidden = torch.cat((of_reset, of_keep, of_new * reset), 1)
    of_biases = (of_input.sum(0), of_hidden.sum(0)) if has_bias else (None, None)
    return of_input, of_hidden, grad * keep, *of_biases


KERNELS: dict[str, Callable[..., Any]] = {
    "_thnn_fused_lstm_cell": _lstm,
    "_thnn_fused_lstm_cell_backward_impl": _lstm_backward,
    "_thnn_fused_gru_cell": _gru,
    "_thnn_fused_gru_cell_backward": _gru_backward,
}
