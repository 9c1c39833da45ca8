"""Tells the launcher when a rank is blocked, and lets it go on after a hang."""

import _thread
import contextlib
import sys
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from rehearse_torch._log import Log
from rehearse_torch._stacks import stack_at
from rehearse_torch._status import Status

T = TypeVar("T")

_get_future = dist.Work.get_future
_wait_for_future = torch._C.Future.wait

# The parts of PyTorch from which C++ waits for a call.
_WAITING_CODE = tuple(
    str(Path(torch.__file__).parent / part) for part in ("autograd", "distributed", "futures", "nn/parallel")
)


def main_frame() -> FrameType | None:
    return sys._current_frames().get(threading.main_thread().ident or 0)


def wait_for_future(future: Any) -> Any:
    """Gives the wait a frame, by which it can be told from a sleep."""
    return _wait_for_future(future)


class Patience:
    """Blocks on calls until the launcher finds every rank stuck.

    From then on a wait gives up, as the host would never have stopped under NCCL. The recording then has the
    calls that come after the hang, without which it would show no cycle.
    """

    _MOST_ABANDONED = 50
    _SECONDS_ONCE_RELEASED = 0.05

    def __init__(self, log: Log, status: Status) -> None:
        self.released: Future[None] = Future()
        self._log = log
        self._status = status
        self._abandoned = 0
        self._watched: set[object] = set()
        self._waits_unseen = False

    def watch(self, work: dist.Work) -> None:
        """For a call that the process may be waiting for unseen, at any time until it is done."""
        with contextlib.suppress(RuntimeError):  # gloo has no future for a message.
            future, token = _get_future(work), object()
            self._watched.add(token)
            future.add_done_callback(lambda _: self._watched.discard(token))

    def look_at_main_thread(self) -> None:
        """For another thread to call now and then. A rank with a call pending may only be slow."""
        frame = main_frame()
        waits = bool(self._watched) and frame is not None and _is_waiting(frame)
        if waits != self._waits_unseen:
            self._waits_unseen = waits
            self._status.say("blocked" if waits else "resumed")

    def block(self, action: Callable[[], T], otherwise: T) -> T:
        done: Future[T] = Future()

        def run() -> None:
            try:
                done.set_result(action())
            except Exception as error:
                done.set_exception(error)

        if threading.current_thread() is not threading.main_thread():
            return action()
        self._status.say("blocked")
        _thread.start_new_thread(run, ())  # Unlike a `Thread`, it gets no hooks.
        either: list[Future[Any]] = [done, self.released]
        wait(either, return_when=FIRST_COMPLETED)
        wait([done], self._SECONDS_ONCE_RELEASED)
        self._status.say("resumed")
        if done.done():
            return done.result()
        self._abandoned += 1
        if self._abandoned > self._MOST_ABANDONED:
            self._log.end("gave_up", frames=stack_at(sys._getframe()))
            self._status.say("failed")
            threading.Event().wait()
        return otherwise


def _is_waiting(frame: FrameType) -> bool:
    return frame.f_code is wait_for_future.__code__ or frame.f_code.co_filename.startswith(_WAITING_CODE)
