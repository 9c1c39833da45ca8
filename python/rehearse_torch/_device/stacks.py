"""The stack that an operator is logged with."""

import sys
import threading
from array import array
from bisect import bisect_right
from types import FrameType

import torch

from rehearse_torch._log import Log
from rehearse_torch._stacks import stack_at

_ENGINE_CALL = torch.autograd.graph._engine_run_backward.__code__


class Stacks(threading.local):
    """Autograd numbers each thread's nodes. A node's forward call is the first operator after its making.

    For a view, which has no kernel, that is the operator that comes next.
    """

    def __init__(self, log: Log) -> None:
        self._log = log
        self._nodes_made = array("q", [0])
        self._stacks = array("I", [0])

    def current(self) -> int:
        node = torch._C._current_autograd_node()
        stack = self._log.here() if node is None else self._in_backward(node)
        nodes_made = torch._C._autograd._get_sequence_nr()
        if nodes_made > self._nodes_made[-1]:
            self._nodes_made.append(nodes_made)
            self._stacks.append(stack)
        return stack

    def _in_backward(self, node: torch.autograd.graph.Node) -> int:
        """The forward call, the node, and then whatever Python the node has called, such as a hook."""
        frames = stack_at(sys._getframe())
        outer = len(stack_at(_engine_frame())) or len(frames)
        position = bisect_right(self._nodes_made, node._sequence_nr())
        # The nodes that accumulate a parameter's gradient have no forward call.
        caller = self._stacks[position] if position < len(self._stacks) else self._log.stack(frames[:outer])
        return self._log.stack([("<autograd>", node.name(), 0), *frames[outer:]], caller)


def _engine_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not _ENGINE_CALL:
        frame = frame.f_back
    return frame
