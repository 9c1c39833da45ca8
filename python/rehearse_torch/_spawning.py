"""Follows a script that starts its own ranks, with `mp.spawn` or `multiprocessing`.

Each of the launcher's ranks runs such a script. Once a child of one joins a group, the children of rank 0
are the job's ranks, and the other copies end.
"""

from rehearse_torch import _rank  # isort: skip

import atexit
import inspect
import itertools
import multiprocessing.connection
import multiprocessing.managers
import multiprocessing.process
import multiprocessing.queues
import multiprocessing.spawn
import multiprocessing.synchronize
import os
import signal
import sys
from typing import Any

import torch.distributed as dist
import torch.multiprocessing

from rehearse_torch import _store
from rehearse_torch._patching import Wrapper, around
from rehearse_torch._stacks import is_users
from rehearse_torch._status import say

_PARENT = "REHEARSE_PARENT"  # For children: "first", "spare" or, if the parent has joined a group, "rank".
_NAME = "REHEARSE_GPU_PROCESS"
_numbers = itertools.count(1)
_joined: set[int] = set()  # The ids of processes, since a fork inherits this.


def _watch_joining() -> None:
    real = dist.init_process_group

    def init_process_group(*args: Any, **kwargs: Any) -> None:
        parent = os.environ.get(_PARENT) if multiprocessing.parent_process() else None
        if parent == "spare":
            os.killpg(0, signal.SIGKILL)
        if parent == "rank":
            say("stray")
        if parent == "first" and os.getpid() not in _joined:
            given = inspect.signature(real).bind(*args, **kwargs).arguments
            rank, size = (
                given[name] if given.get(name, -1) != -1 else os.environ[name.upper()]
                for name in ("rank", "world_size")
            )
            say(f"spawned {rank} {size}")
            _store.keep_no_longer()
        _joined.add(os.getpid())
        real(*args, **kwargs)

    for name in ("torch.distributed", "torch.distributed.distributed_c10d", "torch.distributed.device_mesh"):
        sys.modules[name].init_process_group = init_process_group  # type: ignore[attr-defined]


def _watch_starting() -> None:
    spawning = sys.modules["torch.multiprocessing.spawn"]

    @around(multiprocessing.process.BaseProcess, "start")
    def start(real: Wrapper, process: Any) -> None:
        number = next(_numbers)
        is_rank = os.getpid() in _joined or multiprocessing.parent_process() is not None
        os.environ[_PARENT] = "rank" if is_rank else "first" if os.environ["ROLE_RANK"] == "0" else "spare"
        own_name = os.environ[_NAME]
        os.environ["PYTHONHASHSEED"], os.environ[_NAME] = str(number), f"{own_name}_{number}"
        try:
            real(process)
        finally:
            os.environ[_NAME] = own_name

    @around(spawning, "start_processes")
    def start_processes(real: Wrapper, *args: Any, **kwargs: Any) -> Any:
        count = inspect.signature(real).bind(*args, **kwargs).arguments.get("nprocs", 1)
        os.environ["REHEARSE_GPU_COUNT"] = str(max(count, int(os.environ["REHEARSE_GPU_COUNT"])))
        return real(*args, **kwargs)

    torch.multiprocessing.start_processes = spawning.start_processes  # type: ignore[attr-defined]


def _record_children() -> None:
    installer = os.getpid()

    @around(multiprocessing.process.BaseProcess, "_bootstrap")
    def bootstrap(real: Wrapper, process: Any, *args: Any, **kwargs: Any) -> Any:
        if os.environ.get(_PARENT) != "rank":
            if os.getpid() != installer:  # It was forked, and its parent's clean-up is not its own.
                atexit._clear()
            run, number = process.run, int(os.environ[_NAME].rpartition("_")[2])
            process.run = lambda: _rank.record(run, number, is_rank=lambda: os.getpid() in _joined)
        return real(process, *args, **kwargs)

    @around(multiprocessing.spawn, "get_command_line")
    def command_line(real: Wrapper, **keywords: Any) -> list[str]:
        words: list[str] = real(**keywords)
        words[words.index("-c") + 1] = f"import {__name__} as s; s.install(); {words[words.index('-c') + 1]}"
        return words


def _watch_waits() -> None:
    """Ranks that share a parent can wait for each other without any group."""

    def wait(real: Wrapper, *args: Any, **kwargs: Any) -> Any:
        is_spawned_rank = os.getpid() in _joined and multiprocessing.parent_process() is not None
        if is_spawned_rank and _rank.log.is_open and is_users(sys._getframe(2).f_code.co_filename):
            _rank.log.gap("a wait of multiprocessing")
        return real(*args, **kwargs)

    managers: Any = multiprocessing.managers
    for owner in (
        multiprocessing.synchronize.Event,
        multiprocessing.synchronize.Barrier,
        multiprocessing.synchronize.Condition,
        multiprocessing.queues.Queue,
        multiprocessing.queues.SimpleQueue,
        multiprocessing.connection.Connection,
        managers.EventProxy,
        managers.BarrierProxy,
    ):
        around(owner, "wait", "wait_for", "is_set", "get", "recv")(wait)


def install() -> None:
    _watch_joining()
    _watch_starting()
    _record_children()
    _watch_waits()
