"""Imports PyTorch once, and forks ranks from it.

python -m rehearse_torch._fork_server RANK,RANK,... script|module NAME [ARGUMENT...]
"""

import ctypes
import functools
import gc
import importlib
import importlib.util
import os
import runpy
import sys
from pathlib import Path

from rehearse_torch._stacks import count_as_users
from rehearse_torch._status import refuse, say


def _become(rank: int) -> None:
    os.setpgid(0, 0)  # So that its data loader's workers can be ended with it.
    node, local_rank = divmod(rank, int(os.environ["LOCAL_WORLD_SIZE"]))
    os.environ |= dict.fromkeys(("RANK", "ROLE_RANK", "REHEARSE_GPU_PROCESS"), str(rank))
    os.environ |= dict.fromkeys(("GROUP_RANK", "REHEARSE_GPU_NODE"), str(node))
    os.environ["LOCAL_RANK"] = str(local_rank)
    say(f"rank {rank}")


def _skip_destructors_of_loaded_libraries() -> None:
    """PyTorch's take most of a second in each rank, only to free memory.

    C's exit handlers run from the newest to the oldest. So Python's clean-up and the handlers that a rank
    adds come first, and then these flush C's streams and exit with the same status.
    """
    libc = ctypes.CDLL(None)
    libc.on_exit(libc._exit, None)
    libc.__cxa_atexit(libc.fflush, None, None)


def _run_script(path: str) -> None:
    runpy.run_path(path, run_name="__main__")


def _run_module(name: str) -> None:
    try:
        exists = importlib.util.find_spec(name) is not None
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        exists = False
    if not exists:
        refuse(f"{sys.executable} has no module named `{name}`", is_bad_input=True)
    for folder in getattr(sys.modules.get(name.partition(".")[0]), "__path__", ()):
        count_as_users(folder)
    runpy._run_module_as_main(name)  # type: ignore[attr-defined]


def main() -> None:
    ranks, is_module = [int(rank) for rank in sys.argv[1].split(",")], sys.argv[2] == "module"
    sys.argv = sys.argv[3:]
    if not is_module:
        sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    gc.disable()  # Importing makes many objects and little garbage.
    from rehearse_torch import _rank, _spawning  # PyTorch must see the job's own `sys.path`.

    _spawning.install()
    if len(ranks) > 1:
        importlib.import_module("torch._dynamo")  # Every optimiser imports it, which takes seconds.
    _skip_destructors_of_loaded_libraries()
    gc.freeze()  # The collector would make each rank copy all of these objects.
    gc.enable()
    for rank in ranks:
        if os.fork() == 0:
            _become(rank)
            _rank.record(functools.partial(_run_module if is_module else _run_script, sys.argv[0]), rank)
            return
    for _ in ranks:
        process, status = os.wait()
        say(f"exit {os.waitstatus_to_exitcode(status)}", process)
    os._exit(0)


if __name__ == "__main__":
    main()
