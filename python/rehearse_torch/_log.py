"""Writes this process's part of a call log. `record/log/records.h` defines the records and their fields."""

import linecache
import os
import sys
import threading
from collections.abc import Iterable, Sequence
from enum import IntEnum
from pathlib import Path

from rehearse_torch import _native
from rehearse_torch._stacks import Frame, absolute_path, is_users, short_path, stack_at

Kind = IntEnum(
    "Kind",
    "TEXT FRAME GROUP STREAM ALLOCATION THREAD MESSAGES COLLECTIVE KERNEL EVENT STREAM_WAIT HOST_WAIT "
    "HIDDEN_WAIT RECORD_STREAM DEALLOCATION GAP END LAYOUT MEMBERSHIP GROUP_MAKING PLACEMENT HAND_OVER "
    "MEMORY_USE OUT_OF_MEMORY REPLACEMENT OPTIMISER_STEP TENSOR_ROLE REPLICA REFERENCE_RESULT "
    "UNWRITTEN_USE DECISION TURN CALL_SITE",
)

PART_HEADER = b"rehearse part 1\n"
NONE = 0  # Ids count from 1.

_ENDINGS = ("finished", "raised", "died", "stuck", "gave_up", "timed_out", "interrupted")
_RELEASED, _UNRECORDED = 0, 1
_POLLS = frozenset(("query", "is_completed"))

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


def record(kind: Kind, *fields: Field) -> bytes:
    encoded = encode(*fields)
    return encode(kind, len(encoded), encoded)


def end_record(how: str, detail: str = "") -> bytes:
    """Like `gap_record`, it has no stack, so whoever watches a rank can write it."""
    return record(Kind.END, NONE, _ENDINGS.index(how), detail)


def gap_record(what: str) -> bytes:
    return record(Kind.GAP, NONE, _UNRECORDED, what)


class Log:
    """One object serves a whole process. Its hooks can be installed before it begins, and before a fork."""

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self.is_open = False  # Not so in a data loader's workers, which are forked with every hook in place.
        self.lock = threading.RLock()  # For records that belong together.
        self._texts: dict[str, int] = {}
        self._frames: dict[tuple[int, Frame], int] = {}
        self._said: set[bytes] = set()

    def begin(self, part: Path) -> None:
        """The calling thread is the rank's main one."""
        _native.begin(part, self.here, self._is_polling)
        self.is_open = True

    def _is_polling(self) -> bool:
        """PyTorch's allocators ask about events too, in the middle of calls that name no poll."""
        code = sys._getframe(1).f_code  # It may be our wrapper of a poll.
        if code.co_name != "is_completed" and _POLLS.isdisjoint(code.co_names):
            return False
        self.replacement("one whose timing decides a poll", 'a GPU that says "not yet" for as long as it may')
        return True

    def write(self, kind: Kind, *fields: Field, makes_handle: bool = False) -> int:
        """Returns the new handle, or else the id that the record declares."""
        return _native.write(kind, encode(*fields), makes_handle=makes_handle)

    def text(self, text: str | None) -> int:
        if text is not None and text not in self._texts:
            self._texts[text] = self.write(Kind.TEXT, text)
        return NONE if text is None else self._texts[text]

    def here(self) -> int:
        """The calling thread's stack."""
        return self.stack(stack_at(sys._getframe()))

    def stack(self, frames: Iterable[Frame], caller: int = NONE) -> int:
        """The outermost frame comes first."""
        known = self._frames
        for frame in frames:
            caller = known.get((caller, frame)) or self._declare_frame(caller, frame)
        return caller

    def lines_seen(self) -> set[tuple[str, int]]:
        """The files and lines of all stacks so far."""
        return {(file, line) for _, (file, _, line) in list(self._frames)}

    def _declare_frame(self, caller: int, frame: Frame) -> int:
        file, function, line = frame
        source = linecache.getline(absolute_path(file), line).rstrip() if is_users(file) else None
        fields = (self.text(short_path(file)), self.text(function), line, self.text(source), is_users(file))
        self._frames[caller, frame] = self.write(Kind.FRAME, caller, *fields)
        return self._frames[caller, frame]

    def gap(self, what: str, stack: int = NONE) -> None:
        """The program has used something that cannot be recorded, so nothing is proved."""
        self._write_once(Kind.GAP, stack or self.here(), _UNRECORDED, what)

    def released(self) -> None:
        self._write_once(Kind.GAP, NONE, _RELEASED, "")

    def replacement(self, original: str, substitute: str) -> None:
        self._write_once(Kind.REPLACEMENT, original, substitute)

    def _write_once(self, kind: Kind, *fields: Field) -> None:
        if (said := encode(kind, *fields)) not in self._said:
            self._said.add(said)
            self.write(kind, *fields)

    def end(self, how: str, detail: str = "", frames: Iterable[Frame] = (), caller: int = NONE) -> None:
        """Whatever is written after this is dropped."""
        self.write(Kind.END, self.stack(frames, caller), _ENDINGS.index(how), detail)
