"""How the launcher and the job's processes talk: through files in the job's folder, a line at a time.

Process P writes its part of the log to `P.part`, and appends to `P.status`:

    rank R              it is rank R, as it was started
    spawned R N         it is rank R of N, which the script itself has started
    stray               it has joined a group, though its parent is a rank too
    ready               the script begins
    blocked, resumed    around the time that it waits for other ranks
    finished, failed    the script has ended, and so has its part
    exit S              its parent has seen it end, with a signal's number as a negative status

The launcher appends to `orders`, which all read: `release`; `stop` and the reason, for those that still
run; or `leave` and the ids of processes that have ended and may exit.
A process that finds that the job cannot run says why in `refusal`, after the word `input` or `machine`.
"""

import os
from pathlib import Path
from typing import NoReturn


def job_folder() -> Path:
    return Path(os.environ["REHEARSE_GPU_FOLDER"]).parent


def append_line(path: Path, line: str) -> None:
    with path.open("ab", buffering=0) as file:
        file.write(f"{line}\n".encode())


def say(line: str, process: int | None = None) -> None:
    append_line(job_folder() / f"{process or os.getpid()}.status", line)


def refuse(cause: str, *, is_bad_input: bool = False) -> NoReturn:
    draft = job_folder() / f"{os.getpid()}.refusal"
    draft.write_text(("input " if is_bad_input else "machine ") + cause, encoding="utf-8")
    draft.replace(job_folder() / "refusal")
    os._exit(1)


class Follower:
    """Reads a file as it grows."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def read_more(self) -> list[str]:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(whole_lines) + len(newline)
        return whole_lines.decode().splitlines()
