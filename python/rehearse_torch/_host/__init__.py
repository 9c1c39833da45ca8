"""Records what happens on the host: PyTorch's calls, gloo, threads, and accesses to the host's memory."""

import atexit

from rehearse_torch._host import _accesses, _handles, _hooks, _patience, _stores, _threads, _time_outs
from rehearse_torch._host._gloo import Gloo
from rehearse_torch._host._groups import Groups
from rehearse_torch._host._memory import MeaningOf, Memory
from rehearse_torch._host._patience import is_blocked, release
from rehearse_torch._log import Log

__all__ = ["begin", "install", "is_blocked", "release"]

_installed: list[object] = []  # PyTorch removes a kernel when its `Library` dies.
_gloos: list[Gloo] = []


def install(log: Log, meaning_of: MeaningOf) -> None:
    """Call it after `_device.install`. It starts no thread, so the ranks can be forked afterwards."""
    memory, groups = Memory(log, meaning_of), Groups(log)
    accesses = _accesses.Accesses(log, memory)
    gloo = Gloo(log, memory, accesses)
    _gloos.append(gloo)
    handles = _handles.Handles(gloo)
    _installed.append(_hooks.Hooks(log, memory, groups, gloo, handles))
    _patience.install(log)
    _stores.install(log, groups)
    _time_outs.install()
    _threads.install(log, _accesses.observe_this_thread)


def begin() -> None:
    """The calling thread is the rank's main one."""
    for gloo in _gloos:
        atexit.register(gloo.end)
    _threads.begin()
    _accesses.observe_this_thread()
