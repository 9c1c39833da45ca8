"""Knows when a rank waits for others, and lets it go on after a hang.

Once the launcher finds every rank stuck, a wait gives up. The recording then has the calls that come after
the hang, without which it would show no cycle.
"""

import _thread
import concurrent.futures
import contextlib
import itertools
import os
import queue
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import TypeVar

import torch
import torch.distributed as dist

from rehearse_torch import _native
from rehearse_torch._host import _threads
from rehearse_torch._log import Log
from rehearse_torch._stacks import is_ours, stack_at

T = TypeVar("T")

_MOST_ABANDONED = 50
_SECONDS_PER_LOOK = 0.05
_MOST_CALLS_WATCHED = 256

# The parts of PyTorch from which C++ waits for a call.
_WAITING_CODE = tuple(
    str(Path(torch.__file__).parent / part) for part in ("autograd", "distributed", "futures", "nn/parallel")
)
_THREADING_CODE = (threading.__file__, queue.__file__, str(Path(concurrent.futures.__file__).parent))

is_completed = dist.Work.is_completed

_logs: list[Log] = []
_blocked: list[int] = []  # The identities of threads.
_watched: deque[dist.Work] = deque(maxlen=_MOST_CALLS_WATCHED)
_abandoned = itertools.count(1)
_is_released = False


def install(log: Log) -> None:
    _logs.append(log)


def release() -> None:
    global _is_released
    _is_released = True


@contextlib.contextmanager
def waiting_for_ranks() -> Iterator[None]:
    """For a wait that cannot give up."""
    _blocked.append(threading.get_ident())
    try:
        yield
    finally:
        _blocked.remove(threading.get_ident())


def watch(work: dist.Work) -> None:
    """For a call that C++ may be waiting for unseen, at any time until it is done."""
    while _watched and is_completed(_watched[0]):
        _watched.popleft()
    _watched.append(work)


def block(action: Callable[[], T], otherwise: T) -> T:
    """gloo's waits cannot be left unharmed, so `action` runs on another thread, which is not recorded."""
    results: list[T] = []
    errors: list[Exception] = []
    running = threading.Lock()
    number, is_inference = _threads.own.number or 0, torch.is_inference_mode_enabled()

    def run() -> None:
        _native.set_thread(number)  # CUDA calls on a thread without a number are a gap.
        try:
            with _threads.muted(), torch.inference_mode(is_inference), torch.no_grad():
                results.append(action())
        except Exception as error:
            errors.append(error)
        finally:
            running.release()

    running.acquire()
    _thread.start_new_thread(run, ())
    with waiting_for_ranks():
        while True:
            was_released = _is_released
            if running.acquire(timeout=_SECONDS_PER_LOOK) or was_released:
                break
    if errors:
        raise errors[0]
    if results:
        return results[0]
    if next(_abandoned) > _MOST_ABANDONED:
        _logs[0].end("gave_up", frames=stack_at(sys._getframe()))
        os._exit(0)
    return otherwise


def is_blocked() -> bool:
    """Whether the main thread is in a wait that only another rank can end. For another thread to call."""
    frames = {thread: frame for thread, frame in sys._current_frames().items() if thread in _threads.live}
    has_open_call = not all(map(is_completed, _watched.copy()))
    blocked = {
        thread
        for thread, frame in frames.items()
        if thread in _blocked
        or (has_open_call and _outside(frame).f_code.co_filename.startswith(_WAITING_CODE))
    }
    main = threading.main_thread().ident
    if main in blocked or main not in frames:
        return main in blocked
    # Which thread it waits for is not known, so none may be busy or asleep.
    others = [frame for thread, frame in frames.items() if thread not in blocked]
    has_time_out = _waits_for_a_thread(frames[main]) and _has_time_out(frames[main])
    return bool(blocked) and all(map(_waits_for_a_thread, others)) and not has_time_out


def _outside(frame: FrameType) -> FrameType:
    while frame.f_back and is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _waits_for_a_thread(frame: FrameType) -> bool:
    # A `SimpleQueue` has no frame but ours.
    files = (frame.f_code.co_filename, _outside(frame).f_code.co_filename)
    return files[0] == _threads.__file__ or files[1].startswith(_THREADING_CODE)


def _has_time_out(frame: FrameType) -> bool:
    return frame.f_locals.get("timeout") not in (None, -1)
