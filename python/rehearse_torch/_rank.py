"""Records what one process does. Importing this module puts the virtual GPU and the hooks in place."""

from rehearse_torch import _native  # isort: skip

import atexit
import functools
import os
import random
import re
import signal
import sys
import threading
import time
import traceback
import weakref
from _thread import start_new_thread
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from rehearse_torch import _cpu_build, _device, _host, _store
from rehearse_torch._allocator import Allocator
from rehearse_torch._log import Log
from rehearse_torch._stacks import is_left_out, stack_at, stack_of_error
from rehearse_torch._status import Follower, job_folder, refuse, say
from rehearse_torch._tracking.tracker import Tracker
from rehearse_torch._values import Values, meanings

_OLDEST_PYTORCH = "2.10"
_POLL_SECONDS = 0.1
_MOST_SECONDS_TO_EXIT = 30
_TIME_OUT = re.compile(r"Timed out waiting \d+ms|caught collective operation timeout")
_LACKING_SYMBOL = re.compile(r"undefined symbol: ((cu|nvml|nccl)[A-Z]\w*)")

if torch.__version__ < _OLDEST_PYTORCH:
    refuse(
        f"{sys.executable} has PyTorch {torch.__version__}, and `capture` needs {_OLDEST_PYTORCH} or later"
    )

log = Log()
_allocator = Allocator(log)
_launcher = None
if torch.version.cuda:
    _launcher = _device.install(log, _allocator.count_kernel)
    _allocator.install()
else:
    _cpu_build.install(log)
_host.install(log, meanings.meaning_of)
meanings.install()
_values = Values(log)
_store.install()
_tracker = Tracker(log, _launcher)


def _detach_removals_of_kernels() -> Iterator[Callable[[], None]]:
    """PyTorch removes its Python kernels at exit, for which a rank copies 50 MiB of its fork server's."""
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        if (call := finalizer.peek()) and call[1] is torch.library._del_library:
            finalizer.detach()
            yield functools.partial(call[1], *call[2])


_removals_of_kernels = list(_detach_removals_of_kernels())


def _obey_launcher(has_ended: threading.Event, may_leave: threading.Event) -> None:
    """Also tells the launcher when the rank is blocked. The launcher's death stops the rank."""
    orders, was_blocked = Follower(job_folder() / "orders"), False
    launcher = Path("/proc", os.environ["REHEARSE_LAUNCHER"])
    while launcher.exists():
        for order, _, reason in (line.partition(" ") for line in orders.read_more()):
            if has_ended.is_set():
                if order == "leave" and str(os.getpid()) in reason.split():
                    may_leave.set()
                    return
            elif order == "release":
                _values.break_off()
                log.released()
                _native.release()
                _host.release()
            elif order == "stop":
                how, _, detail = reason.partition(" ")
                _values.break_off()
                log.end(how, detail, stack_at(sys._current_frames().get(threading.main_thread().ident or 0)))
                os._exit(0)
        if was_blocked != (_native.is_waiting() or _host.is_blocked()):
            was_blocked = not was_blocked
            say("blocked" if was_blocked else "resumed")
        time.sleep(_POLL_SECONDS)
    os.killpg(0, signal.SIGKILL)


def _seed(rank: int) -> None:
    """A script that sets no seed gets other numbers on each rank, and the same ones in each run."""
    seed = 0x5EED0000 + rank
    random.seed(seed)
    torch.manual_seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)


def _outcome_of(work: Callable[[], object]) -> BaseException | None:
    try:
        work()
    except SystemExit as leaving:
        if leaving.code not in (0, None):
            return leaving
    except BaseException as error:
        return error
    # As Python would at its exit, but while their calls are still recorded.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    _native.drain()
    return None


def _print_error(error: BaseException) -> None:
    """As Python would, had the script run by itself."""
    told = traceback.TracebackException.from_exception(error)
    told.stack[:] = [frame for frame in told.stack if not is_left_out(frame.filename)]
    sys.stderr.write("".join(told.format()))


def _end_with(error: BaseException) -> None:
    if isinstance(error, SystemExit) and isinstance(error.__context__, Exception):
        error = error.__context__  # `mp.spawn` turns every error into an exit.
    _cpu_build.refuse_if_cuda_was_missed()
    _print_error(error)
    if lacking := _LACKING_SYMBOL.search(str(error)):
        log.gap(lacking[1])
    if _TIME_OUT.search(str(error)):
        log.gap("a time-out, which the CPU's slowness may have caused")
    _allocator.explain(error)
    lines = f"{type(error).__name__}: {error}".splitlines()
    # NCCL's errors end with their cause.
    cause = f"{type(error).__name__}: {lines[-1]}" if "Last error:" in lines[:-1] else lines[0]
    log.end("raised", cause[:300], stack_of_error(error))


def record(work: Callable[[], object], seed: int, *, is_rank: Callable[[], bool] = lambda: True) -> None:
    log.begin(job_folder() / f"{os.getpid()}.part")
    torch.autograd.set_multithreading_enabled(False)  # A backward pass then has the stack of its caller.
    _seed(seed)
    has_ended, may_leave = threading.Event(), threading.Event()
    start_new_thread(_obey_launcher, (has_ended, may_leave))  # Unlike a `Thread`, it gets no hooks.
    if torch.version.cuda:
        _device.begin()
    _host.begin()
    say("ready")
    error = _outcome_of(work)
    for removal in _removals_of_kernels:  # They wait for the true exit, which ranks take in turns.
        atexit.register(removal)
    _allocator.read()
    if not is_rank():
        log.end("finished")
        if error is not None:
            raise error
        return
    _tracker.finish()
    if error is None:
        _values.finish()
        log.end("finished")
    else:
        _values.break_off()
        _end_with(error)
    has_ended.set()
    say("finished" if error is None else "failed")
    # Leaving sooner would break the others' connections, and cut their recordings short.
    may_leave.wait()
    signal.alarm(_MOST_SECONDS_TO_EXIT)  # gloo may wait for a call that never ends.
