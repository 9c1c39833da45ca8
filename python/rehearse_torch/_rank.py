"""One rank of `rehearse capture`: python -m rehearse_torch._rank FOLDER CONTROL_FD SCRIPT [ARGUMENT...]"""

import atexit
import importlib
import os
import runpy
import select
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

from rehearse_torch._hooks import Hooks
from rehearse_torch._log import Log
from rehearse_torch._on_cpu import OnCpu, replace_cuda
from rehearse_torch._patience import Patience, main_frame
from rehearse_torch._recorder import Recorder
from rehearse_torch._stacks import stack_at, stack_of_error
from rehearse_torch._status import Status

_POLL_SECONDS = 0.1
_MOST_SECONDS_TO_EXIT = 30


def _obey(control: int, log: Log, status: Status, patience: Patience, has_ended: threading.Event) -> None:
    """The launcher says `release`, or why it stops this rank. Its death stops the rank too."""
    while True:
        if not select.select([control], [], [], _POLL_SECONDS)[0]:
            patience.look_at_main_thread()
            continue
        for order in os.read(control, 4096).decode().splitlines() or ["interrupted"]:
            if order == "release":
                log.gap("released")
                patience.released.set_result(None)
            elif has_ended.is_set():
                return
            else:
                how, _, detail = order.partition(" ")
                log.end(how, detail, stack_at(main_frame()))
                status.say("failed")
                os._exit(0)


def _hook_new_threads(on_cpu: OnCpu, hooks: Hooks) -> None:
    """PyTorch's modes belong to one thread."""
    thread_type: Any = threading.Thread
    real = thread_type._bootstrap_inner

    def bootstrap(thread: threading.Thread) -> None:
        with on_cpu, hooks:
            real(thread)

    thread_type._bootstrap_inner = bootstrap


def _run(script: str) -> BaseException | None:
    try:
        runpy.run_path(script, run_name="__main__")
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (0, None)):
            traceback.print_exc()
            return error
    # As Python would at its exit, but while their calls are still recorded.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    return None


def main() -> None:
    folder, control, rank = Path(sys.argv[1]), int(sys.argv[2]), int(os.environ["RANK"])
    sys.argv = sys.argv[3:]
    sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    log, status = Log(folder / f"part_{rank}"), Status(folder / f"status_{rank}")
    recorder, patience = Recorder(log, status), Patience(log, status)
    has_ended = threading.Event()
    obedience = threading.Thread(target=_obey, args=(control, log, status, patience, has_ended), daemon=True)
    obedience.start()
    replace_cuda(recorder, rank, int(os.environ["WORLD_SIZE"]), folder / "store")
    on_cpu, hooks = OnCpu(recorder), Hooks(recorder, patience)
    hooks.patch_torch()
    importlib.import_module("torch._dynamo")  # Or the first operator would, and seem to take seconds.
    status.say("ready")
    _hook_new_threads(on_cpu, hooks)
    with on_cpu, hooks:
        error = _run(sys.argv[0])
    if error is None:
        log.end("finished")
    else:
        log.end("raised", f"{type(error).__name__}: {error}".splitlines()[0][:200], stack_of_error(error))
    has_ended.set()
    status.say("finished" if error is None else "failed")
    # Leaving sooner would break the others' connections, and cut their recordings short.
    obedience.join()
    signal.alarm(_MOST_SECONDS_TO_EXIT)  # gloo may wait for a call that never ends.


if __name__ == "__main__":
    main()
