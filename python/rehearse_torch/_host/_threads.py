"""Numbers the script's threads, and logs what one hands over to another.

Taking turns on a lock orders nothing, since the turns may fall the other way in the next run.
"""

import concurrent.futures
import contextlib
import itertools
import os
import queue
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from rehearse_torch import _native
from rehearse_torch._log import NONE, Kind, Log
from rehearse_torch._patching import Wrapper, around
from rehearse_torch._stacks import is_ours


class _Own(threading.local):
    def __init__(self) -> None:
        self.number: int | None = None
        self.is_muted = False
        self.known: set[int] = {NONE}  # Hand-overs that are its own, or that it has waited for.
        self.last_kernels: set[bytes] = set()  # Since its last call or wait. Repeats say nothing new.


own = _Own()
live: set[int] = set()  # The identities of the threads that have a number.


def is_recorded() -> bool:
    return own.number is not None and not own.is_muted


@contextlib.contextmanager
def muted() -> Iterator[None]:
    """For gloo's own work, which the log shows as one call."""
    was_muted, own.is_muted = own.is_muted, True
    try:
        with _native.mode(_native.Mode.MUTED):
            yield
    finally:
        own.is_muted = was_muted


def begin(number: int = 0) -> None:
    own.number = number
    live.add(threading.get_ident())
    _native.set_thread(number)
    torch.autograd.set_multithreading_enabled(False)


def _forget() -> None:
    _Own.__init__(own)
    live.clear()


def _carried_by(carrier: object, what: str = "by thread") -> dict[Any, Any]:
    """An object that passes between threads carries its hand-overs, which mean nothing in a forked child."""
    carried: dict[Any, Any] = vars(carrier).setdefault(f"rehearse {os.getpid()} {what}", {})
    return carried


class _HandOvers:
    def __init__(self, log: Log) -> None:
        self._log = log

    def make(self) -> int:
        if not is_recorded():
            return NONE
        handle = self._log.write(Kind.HAND_OVER, makes_handle=True)
        own.known.add(handle)
        own.last_kernels.clear()
        return handle

    def wait(self, handles: Iterable[int]) -> None:
        for handle in handles:
            if handle not in own.known and is_recorded():
                own.known.add(handle)
                own.last_kernels.clear()
                self._log.write(Kind.HOST_WAIT, self._log.here(), handle, False)

    def put(self, carrier: object) -> None:
        """It takes the place of the one that this thread gave before."""
        if is_recorded():
            _carried_by(carrier)[own.number] = self.make()

    def take(self, carrier: object) -> None:
        if is_recorded():
            self.wait(list(_carried_by(carrier).values()))

    def put_item(self, channel: object, item: object) -> None:
        _carried_by(channel, "by item").setdefault(id(item), deque()).append(self.make())

    def take_item(self, channel: object, item: object) -> None:
        items = _carried_by(channel, "by item")
        if handles := items.get(id(item)):
            self.wait([handles.popleft()])
            if not handles:
                items.pop(id(item), None)

    def putting(self, real: Wrapper, carrier: object, *args: Any, **kwargs: Any) -> Any:
        self.put(carrier)
        return real(carrier, *args, **kwargs)

    def taking_if(self, has_arrived: Callable[[Any], bool]) -> Wrapper:
        def taking(real: Wrapper, carrier: object, *args: Any, **kwargs: Any) -> Any:
            try:
                return real(carrier, *args, **kwargs)
            finally:
                if has_arrived(carrier):
                    self.take(carrier)

        return taking

    def taking_if_answer(self, expected: object) -> Wrapper:
        def taking(real: Wrapper, carrier: object, *args: Any, **kwargs: Any) -> Any:
            answer = real(carrier, *args, **kwargs)
            if answer is expected:
                self.take(carrier)
            return answer

        return taking


def install(log: Log, prepare: Callable[[], None]) -> None:
    """Each new thread calls `prepare`."""
    os.register_at_fork(after_in_child=_forget)
    hand_overs = _HandOvers(log)
    _follow_threads(hand_overs, prepare)
    _follow_signals(hand_overs)
    _follow_queues(hand_overs)
    _follow_futures(hand_overs)


def _follow_threads(hand_overs: _HandOvers, prepare: Callable[[], None]) -> None:
    numbers = itertools.count(1)
    is_alive = threading.Thread.is_alive

    @around(threading.Thread, "start")
    def start(real: Wrapper, thread: threading.Thread) -> None:
        if not is_recorded() or is_ours(sys._getframe(2).f_code.co_filename):
            real(thread)
            return
        number, origin, real_run = next(numbers), hand_overs.make(), thread.run

        def run() -> None:
            del vars(thread)["run"]
            begin(number)
            prepare()
            hand_overs.wait([origin])
            try:
                real_run()
            finally:
                hand_overs.put(thread)
                live.discard(threading.get_ident())

        vars(thread)["run"] = run
        real(thread)

    around(threading.Thread, "join")(hand_overs.taking_if(lambda thread: not is_alive(thread)))
    around(threading.Thread, "is_alive")(hand_overs.taking_if_answer(False))

    @around(threading, "_shutdown")
    def shut_down(real: Wrapper) -> None:
        awaited = [thread for thread in threading.enumerate() if not thread.daemon]
        real()
        for thread in awaited:
            hand_overs.take(thread)


def _follow_signals(hand_overs: _HandOvers) -> None:
    is_set = threading.Event.is_set

    @around(threading.Event, "set")
    def set_event(real: Wrapper, event: threading.Event) -> None:
        if not is_set(event):  # A waiter can count only on the first thread to set it.
            _carried_by(event).clear()
            hand_overs.put(event)
        real(event)

    around(threading.Event, "wait", "is_set")(hand_overs.taking_if_answer(True))

    @around(threading.Barrier, "wait")
    def meet(real: Wrapper, barrier: threading.Barrier, *args: Any, **kwargs: Any) -> Any:
        # A fast thread may arrive for the next round before a slow one has left this one.
        rounds = _carried_by(barrier, "by round")
        arrival = next(rounds.setdefault("arrivals", itertools.count()))
        handles = rounds.setdefault(arrival // barrier.parties, [])
        handles.append(hand_overs.make())
        answer = real(barrier, *args, **kwargs)
        rounds.pop(arrival // barrier.parties, None)
        hand_overs.wait(handles)
        return answer


def _follow_queues(hand_overs: _HandOvers) -> None:
    def put(real: Wrapper, channel: object, item: object, *args: Any, **kwargs: Any) -> None:
        hand_overs.put_item(channel, item)
        real(channel, item, *args, **kwargs)

    def get(real: Wrapper, channel: object, *args: Any, **kwargs: Any) -> Any:
        item = real(channel, *args, **kwargs)
        hand_overs.take_item(channel, item)
        return item

    for kind in (queue.Queue, queue.LifoQueue, queue.PriorityQueue):
        around(kind, "_put")(put)
        around(kind, "_get")(get)
    around(queue.Queue, "task_done")(hand_overs.putting)
    around(queue.Queue, "join")(hand_overs.taking_if_answer(None))

    # Thread pools pass their tasks through this. The built-in class cannot be changed.
    simple = type("SimpleQueue", (queue.SimpleQueue,), {"__module__": "queue"})
    around(simple, "put", "put_nowait")(put)
    around(simple, "get", "get_nowait")(get)
    vars(queue)["SimpleQueue"] = simple


def _follow_futures(hand_overs: _HandOvers) -> None:
    future_type = concurrent.futures.Future
    is_done = future_type.done
    around(future_type, "set_result", "set_exception")(hand_overs.putting)
    around(future_type, "result", "exception")(hand_overs.taking_if(is_done))
    around(future_type, "done")(hand_overs.taking_if_answer(True))

    @around(concurrent.futures, "wait")
    def wait(real: Wrapper, *args: Any, **kwargs: Any) -> Any:
        outcome = real(*args, **kwargs)
        for future in outcome.done:
            hand_overs.take(future)
        return outcome

    @around(concurrent.futures, "as_completed")
    def as_completed(real: Wrapper, *args: Any, **kwargs: Any) -> Iterator[Any]:
        for future in real(*args, **kwargs):
            hand_overs.take(future)
            yield future
