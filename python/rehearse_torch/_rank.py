"""One rank of `rehearse capture`: python -m rehearse_torch._rank LOG CONTROL_FD SCRIPT [ARGUMENT...]"""

import importlib
import os
import runpy
import sys
import threading
import traceback
from pathlib import Path

from rehearse_torch._hooks import Hooks, Patience
from rehearse_torch._log import Log, is_users, site_of, users_frame
from rehearse_torch._on_cpu import OnCpu, replace_cuda
from rehearse_torch._recorder import Recorder


def _obey(control: int, log: Log, patience: Patience) -> None:
    """A byte from the launcher releases the waits. The end of the pipe, even by its death, ends this rank."""
    if os.read(control, 1):
        patience.released.set_result(None)
        os.read(control, 1)
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    log.write("end", how="stopped", site=site_of(users_frame(frame)))
    os._exit(0)


def _run(script: str, log: Log) -> None:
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
            log.write("end", how="raised", site=site, text=text)
            return
    log.write("end", how="finished")


def main() -> None:
    log_path, control = Path(sys.argv[1]), int(sys.argv[2])
    sys.argv = sys.argv[3:]
    sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    log = Log(log_path)
    recorder, patience = Recorder(log), Patience(log)
    threading.Thread(target=_obey, args=(control, log, patience), daemon=True).start()
    replace_cuda(
        recorder, int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), log_path.with_name("store")
    )
    hooks = Hooks(recorder, patience)
    hooks.patch_torch()
    importlib.import_module("torch._dynamo")  # Or the first operator would, and seem to take seconds.
    log.write("ready")
    with OnCpu(recorder), hooks:
        _run(sys.argv[0], log)
    # Leaving would break the others' connections, and cut their recordings short.
    threading.Event().wait()


if __name__ == "__main__":
    main()
