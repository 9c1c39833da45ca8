"""Writes one rank's part of a call log. `record/log/records.h` defines the records and their fields."""

import linecache
import os
import threading
from collections.abc import Iterable, Sequence
from enum import IntEnum
from pathlib import Path

from rehearse_torch._stacks import Frame, absolute_path, is_users, short_path

Kind = IntEnum(
    "Kind",
    "TEXT FRAME GROUP STREAM ALLOCATION THREAD MESSAGES COLLECTIVE KERNEL EVENT STREAM_WAIT HOST_WAIT "
    "HIDDEN_WAIT RECORD_STREAM DEALLOCATION GAP END",
)

NONE = 0  # Ids count from 1.

_ENDINGS = ("finished", "raised", "died", "stuck", "gave_up", "timed_out", "interrupted")
_GAPS = ("released", "unrecorded")

# A number, a text, fields that are already encoded, or a list of those.
Field = int | str | bytes | Sequence["Field"]


def encode(*fields: Field) -> bytes:
    encoded = bytearray()
    for field in fields:
        if isinstance(field, int):
            number = int(field)
            while number >= 0x80:
                encoded.append(number & 0x7F | 0x80)
                number >>= 7
            encoded.append(number)
        elif isinstance(field, bytes):
            encoded += field
        elif isinstance(field, str):
            text = field.encode(errors="replace")
            encoded += encode(len(text), text)
        else:
            encoded += encode(len(field), *field)
    return bytes(encoded)


def signed(number: int) -> int:
    return 2 * number if number >= 0 else -2 * number - 1


class Log:
    """Each record is written at once, so that it outlives a crash."""

    def __init__(self, path: Path) -> None:
        self.lock = threading.RLock()  # For records that belong together.
        self._file = path.open("wb")
        self._file.write(b"rehearse part 1\n")
        self._file.flush()
        self._process = os.getpid()
        self._counts = dict.fromkeys(Kind, 0)
        self._texts: dict[str, int] = {}
        self._frames: dict[tuple[int, Frame], int] = {}

    @property
    def is_inherited(self) -> bool:
        """A data loader's workers are forked with every hook in place."""
        return os.getpid() != self._process

    def write(self, kind: Kind, *fields: Field) -> int:
        """Returns how many records of this kind there are, which is the id of one that declares something."""
        encoded = encode(*fields)
        with self.lock:
            if not self._file.closed:
                self._file.write(encode(kind, len(encoded), encoded))
                self._file.flush()
            self._counts[kind] += 1
            return self._counts[kind]

    def text(self, text: str | None) -> int:
        with self.lock:
            if text is not None and text not in self._texts:
                self._texts[text] = self.write(Kind.TEXT, text)
            return NONE if text is None else self._texts[text]

    def stack(self, frames: Iterable[Frame]) -> int:
        """The outermost frame comes first."""
        stack = NONE
        with self.lock:
            for frame in frames:
                stack = self._frames.get((stack, frame)) or self._declare_frame(stack, frame)
        return stack

    def _declare_frame(self, caller: int, frame: Frame) -> int:
        file, function, line = frame
        source = linecache.getline(absolute_path(file), line).rstrip() if is_users(file) else None
        fields = (self.text(short_path(file)), self.text(function), line, self.text(source), is_users(file))
        self._frames[caller, frame] = self.write(Kind.FRAME, caller, *fields)
        return self._frames[caller, frame]

    def gap(self, cause: str) -> None:
        self.write(Kind.GAP, NONE, _GAPS.index(cause), "")

    def end(self, how: str, detail: str = "", frames: Iterable[Frame] = ()) -> None:
        with self.lock:
            self.write(Kind.END, self.stack(frames), _ENDINGS.index(how), detail)
            self._file.close()
