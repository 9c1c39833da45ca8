"""One rank's log: a JSON object a line, written at once so that it outlives a crash.

Every event has a `kind`, and most have a `site`, which is a file and a line.

    group             a process group, before its first call
    call, wait        a collective, a message or a batch; and where the script waits for it
    blocked, resumed  around the time that the main thread really waits
    touch             a kernel uses memory that a call still holds
    sync              the host waits for the device
    ready, start      the script begins; it makes its world
    end               how the script ended: "finished", "raised" or "stopped"
"""

import json
import os
import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

Event = dict[str, Any]
Site = tuple[str, int]

_LIBRARIES = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
_OWN_FOLDER = str(Path(__file__).parent) + os.sep


class Log:
    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self._process = os.getpid()

    @property
    def is_inherited(self) -> bool:
        """A data loader's workers are forked with every hook in place."""
        return os.getpid() != self._process

    def write(self, kind: str, **fields: object) -> None:
        self._file.write(json.dumps({"kind": kind, **fields}).encode() + b"\n")


class LogReader:
    """Follows a log as it grows."""

    def __init__(self, path: Path) -> None:
        self.events: list[Event] = []
        self._path = path
        self._offset = 0

    def read_more(self) -> list[Event]:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(whole_lines) + len(newline)
        events = [json.loads(line) for line in whole_lines.splitlines()]
        self.events += events
        return events


@cache
def is_users(file: str) -> bool:
    if file == sys.argv[0]:
        return True
    return not file.startswith((*_LIBRARIES, _OWN_FOLDER, "<")) and f"{os.sep}torch{os.sep}" not in file


def users_frame(frame: FrameType | None = None) -> FrameType | None:
    """The innermost frame that belongs to no installed package."""
    frame = frame or sys._getframe()
    while frame and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def site_of(frame: FrameType | None) -> Site | None:
    return (frame.f_code.co_filename, frame.f_lineno) if frame and frame.f_lineno else None
