"""Follows the works and futures that stand for gloo's calls. Those of NCCL act through CUDA's events."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import torch
import torch.distributed as dist

from rehearse_torch import _native
from rehearse_torch._host import _accesses, _patience, _threads
from rehearse_torch._host._gloo import Call, Gloo
from rehearse_torch._patching import Wrapper, around


class Handles:
    def __init__(self, gloo: Gloo) -> None:
        self._gloo = gloo
        self._calls: WeakKeyDictionary[dist.Work, Call] = WeakKeyDictionary()
        self._futures: WeakKeyDictionary[Any, list[Call]] = WeakKeyDictionary()
        # gloo cancels a message whose work dies. Kept, it lets the run go on for the checker.
        self._open_messages: set[dist.Work] = set()
        self._late: WeakKeyDictionary[dist.Work, Callable[[int], None]] = WeakKeyDictionary()
        self._follow_works()
        self._follow_futures()

    def attach(self, work: dist.Work, call: Call) -> None:
        self._calls[work] = call
        if call.is_message:
            self._open_messages.add(work)

    def await_source(self, work: dist.Work, then: Callable[[int], None]) -> None:
        """For a receive from any source: `then` gets the sender's position once it is known."""
        self._late[work] = then

    def _follow_works(self) -> None:
        @around(dist.Work, "wait")
        def wait(real: Wrapper, work: dist.Work, *args: Any, **kwargs: Any) -> Any:
            if then := self._late.pop(work, None):
                if answer := _patience.block(lambda: real(work, *args, **kwargs), False):
                    then(work._source_rank())
                return answer
            call = self._calls.get(work)
            if call is None:
                with _native.mode(_native.Mode.WAITING):
                    return real(work, *args, **kwargs)
            self._gloo.wait(call)
            if call.is_message and work not in self._open_messages:
                return True  # gloo would never return from this second wait.
            self._open_messages.discard(work)
            return _patience.block(lambda: real(work, *args, **kwargs), True)

        @around(dist.Work, "is_completed")
        def is_completed(real: Wrapper, work: dist.Work) -> Any:
            answer = real(work)
            if answer and (call := self._calls.get(work)) and not call.is_message:
                self._gloo.wait(call, is_poll=True)
            return answer

        @around(dist.Work, "get_future")
        def get_future(real: Wrapper, work: dist.Work) -> Any:
            future = real(work)
            if call := self._calls.get(work):
                self._futures[future] = [call]
                _patience.watch(work)
            return future

    def _hide_waits(self, future: object) -> list[Call]:
        calls = self._futures.get(future, []) if isinstance(future, torch._C.Future) else []
        for call in calls:
            self._gloo.hide_wait(call)
        return calls

    def _follow_futures(self) -> None:
        @around(torch._C.Future, "wait")
        def wait(real: Wrapper, future: Any) -> Any:
            calls = self._futures.get(future)
            if not calls:
                return real(future)
            for call in calls:
                self._gloo.wait(call)
            return _patience.block(lambda: real(future), calls[0].results)

        @around(torch._C.Future, "done")
        def done(real: Wrapper, future: Any) -> Any:
            answer = real(future)
            for call in self._futures.get(future, []) if answer else []:
                self._gloo.wait(call, is_poll=True)
            return answer

        @around(torch._C.Future, "then", "add_done_callback")
        def then(real: Wrapper, future: Any, callback: Wrapper) -> Any:
            calls = self._hide_waits(future)
            if not calls:
                return real(future, callback)

            # It runs on gloo's thread or on this one, as the timing has it. Neither is recorded.
            def unrecorded(finished: Any) -> Any:
                with _threads.muted(), _accesses.unobserved():
                    return callback(finished)

            with _threads.muted():
                following = real(future, unrecorded)
            if following is not None:
                self._futures[following] = calls
            return following

        @around(torch._C, "_collect_all")
        def collect_all(real: Wrapper, futures: list[Any]) -> Any:
            collected = real(futures)
            self._futures[collected] = [call for future in futures for call in self._futures.get(future, [])]
            return collected

        @around(dist, "_register_comm_hook")
        def register_hook(real: Wrapper, reducer: Any, state: Any, comm_hook: Wrapper) -> None:
            def hook(*args: Any) -> Any:
                future = comm_hook(*args)
                self._hide_waits(future)  # DDP waits for it in C++.
                return future

            real(reducer, state, hook)
