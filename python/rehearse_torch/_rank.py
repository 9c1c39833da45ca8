"""One rank of `rehearse capture`: python -m rehearse_torch._rank LOG CONTROL_FD SCRIPT [ARGUMENT...]"""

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
from rehearse_torch._log import Event, Log, is_users, site_of, users_frame
from rehearse_torch._on_cpu import OnCpu, replace_cuda
from rehearse_torch._patience import Patience, main_frame
from rehearse_torch._recorder import Recorder

_POLL_SECONDS = 0.1
_MOST_SECONDS_TO_EXIT = 30


def _obey(control: int, log: Log, patience: Patience, has_ended: threading.Event) -> None:
    """A byte from the launcher releases the waits. The end of the pipe, even by its death, ends this rank."""
    while True:
        if not select.select([control], [], [], _POLL_SECONDS)[0]:
            patience.look_at_main_thread()
        elif os.read(control, 1):
            patience.released.set_result(None)
        elif has_ended.is_set():
            return
        else:
            log.write("end", how="stopped", site=site_of(users_frame(main_frame())))
            os._exit(0)


def _hook_new_threads(on_cpu: OnCpu, hooks: Hooks) -> None:
    """PyTorch's modes belong to one thread."""
    thread_type: Any = threading.Thread
    real = thread_type._bootstrap_inner

    def bootstrap(thread: threading.Thread) -> None:
        with on_cpu, hooks:
            real(thread)

    thread_type._bootstrap_inner = bootstrap


def _run(script: str) -> Event:
    """Returns how it ended."""
    try:
        runpy.run_path(script, run_name="__main__")
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (0, None)):
            frames = [
                frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)
            ]
            site = (frames[-1].filename, frames[-1].lineno) if frames else None
            text = f"{type(error).__name__}: {error}".splitlines()[0][:200]
            traceback.print_exc()
            return {"how": "raised", "site": site, "text": text}
    # As Python would at its exit, but while their calls are still recorded.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    return {"how": "finished"}


def main() -> None:
    log_path, control = Path(sys.argv[1]), int(sys.argv[2])
    sys.argv = sys.argv[3:]
    sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    log = Log(log_path)
    recorder, patience = Recorder(log), Patience(log)
    has_ended = threading.Event()
    obedience = threading.Thread(target=_obey, args=(control, log, patience, has_ended), daemon=True)
    obedience.start()
    replace_cuda(
        recorder, int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), log_path.with_name("store")
    )
    on_cpu, hooks = OnCpu(recorder), Hooks(recorder, patience)
    hooks.patch_torch()
    importlib.import_module("torch._dynamo")  # Or the first operator would, and seem to take seconds.
    log.write("ready")
    _hook_new_threads(on_cpu, hooks)
    with on_cpu, hooks:
        ending = _run(sys.argv[0])
    has_ended.set()
    log.write("end", **ending)
    # Leaving sooner would break the others' connections, and cut their recordings short.
    obedience.join()
    signal.alarm(_MOST_SECONDS_TO_EXIT)  # gloo may wait for a call that never ends.


if __name__ == "__main__":
    main()
