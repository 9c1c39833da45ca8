"""The virtual GPU's own interface (`record/gpu/api/recorder.cpp`). The library also writes the call log.

Importing this module loads the library, which must happen before PyTorch is imported.
"""

import contextlib
import ctypes
import os
from array import array
from collections.abc import Callable, Iterator, Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

_FOLDER = Path(os.environ["REHEARSE_GPU_LIBRARIES"])
_PATH = str(_FOLDER / "rehearse_gpu.so")
_waiting_calls = ctypes.CDLL(_PATH, ctypes.RTLD_GLOBAL)
_quick_calls = ctypes.PyDLL(_PATH)  # These keep the interpreter's lock.
ctypes.CDLL(str(_FOLDER / "rehearse_nvml.so"))


def _function(name: str, result: Any, *parameters: Any, waits: bool = False) -> Any:
    function = getattr(_waiting_calls if waits else _quick_calls, f"rehearse_gpu_{name}")
    function.restype, function.argtypes = result, parameters
    return function


_StackHook, _PollHook = ctypes.CFUNCTYPE(c_uint32), ctypes.CFUNCTYPE(c_bool)
_begin = _function("begin", None, c_char_p, _StackHook, _PollHook)
_write = _function("write", c_uint32, c_uint32, c_char_p, c_size_t, c_bool)
_locate = _function("locate", c_uint32, c_void_p, POINTER(c_uint32), POINTER(c_uint64))
_launch = _function("launch", c_int64, c_void_p, c_uint32, c_uint32, c_uint64, c_char_p, c_size_t)
_await_memory = _function("await_memory", None, c_char_p, c_size_t, waits=True)
_read = _function("read", None, c_void_p, c_uint64, POINTER(c_uint64), c_int, c_uint64)
_describe_group = _function("describe_group", None, c_uint32, c_char_p, c_size_t)
_set_mode = _function("set_mode", c_uint32, c_uint32)
_observe = _function("observe", c_int64, c_char_p, c_size_t)
_mark_unwritten = _function("mark_unwritten", None, c_char_p, c_size_t, c_uint64)
_mark_computed = _function("mark_computed", None, c_char_p, c_size_t, c_bool)
_find_unwritten = _function("find_unwritten", c_size_t, c_char_p, c_size_t, c_void_p, c_size_t)
_history = _function("history", c_uint64, c_char_p, c_size_t)
_hooks: list[object] = []

# Whether this process has begun a part. One that was forked from such a process has not.
is_recording: Callable[[], bool] = _function("is_recording", c_bool)
# The log's number for the calling thread. What a thread does is logged only once it has one.
set_thread: Callable[[int], None] = _function("set_thread", None, c_uint32)
# The log's id for a raw stream of the current device.
stream_id: Callable[[int], int] = _function("stream", c_uint32, c_void_p)
# `place(address, bytes, stack)`: a new tensor lies in this device or pinned memory.
place: Callable[[int, int, int], None] = _function("place", None, c_void_p, c_uint64, c_uint32)
# The stack of the tensor that was last placed at this address, or 0.
placed_by: Callable[[int], int] = _function("placed_by", c_uint32, c_void_p)
# `mark_fresh(address, bytes, origin)`: once earlier work is done with this memory, it counts as unwritten.
mark_fresh: Callable[[int, int, int], None] = _function("mark_fresh", None, c_void_p, c_uint64, c_uint64)
# Waits until a kernel that `launch` put off can be computed, and returns its ticket.
take: Callable[[], int] = _function("take", c_int64, waits=True)
# The kernel with this ticket has been computed.
finish: Callable[[int], None] = _function("finish", None, c_int64)
# `describe_operand(address, name, layout, tag)`: for this thread's next NCCL call on that address.
describe_operand: Callable[[int, int, int, int], None] = _function(
    "describe_operand", None, c_void_p, c_uint32, c_uint32, c_uint32
)
# Waits until all work has finished. Nothing is logged.
drain: Callable[[], None] = _function("drain", None, waits=True)
# From now on a wait for other ranks gives up after a moment.
release: Callable[[], None] = _function("release", None)
# Whether some thread is in a wait that only other ranks can end.
is_waiting: Callable[[], bool] = _function("is_waiting", c_bool)
# Copies, calls and operators on more bytes than this move no data. It is huge without `--shapes-only`.
most_bytes_computed: Callable[[], int] = _function("most_bytes_computed", c_uint64)


def begin(part: Path, stack: Callable[[], int], is_polling: Callable[[], bool]) -> None:
    """The library asks `stack` where a thread is, and `is_polling` whether a query is the program's own."""
    _hooks[:] = _StackHook(stack), _PollHook(is_polling)
    _begin(os.fsencode(part), *_hooks)


def write(kind: int, fields: bytes, *, makes_handle: bool = False) -> int:
    """Returns the new handle, or else the id that the record declares."""
    return int(_write(kind, fields, len(fields), makes_handle))


class Location(NamedTuple):
    is_pinned: bool
    allocation: int
    offset: int


def locate(address: int) -> Location | None:
    """None for the host's ordinary memory."""
    allocation, offset = c_uint32(), c_uint64()
    space = _locate(address, byref(allocation), byref(offset))
    return Location(space == 2, allocation.value, offset.value) if space else None


def launch(stream: int, name: int, stack: int, flops: int, tensors: Sequence[int]) -> int:
    """Logs a kernel on a raw stream of the current device, and returns its ticket.

    Each tensor is its address, whether it is written, its dtype in the log, the bytes of an element, the
    number of its axes, their sizes, and their strides in elements.

    If the ticket is positive, compute the kernel now and `finish` it. If it is negative, unfinished work has
    its memory, and `take` will give its absolute value. A kernel that a CUDA graph captures is taken once for
    each replay.
    """
    return int(_launch(stream, name, stack, flops, array("q", tensors).tobytes(), len(tensors)))


def await_memory(tensors: Sequence[int]) -> None:
    """Holds the thread until no unfinished work has these tensors. Nothing is logged."""
    _await_memory(array("q", tensors).tobytes(), len(tensors))


def read(address: int, size: int, digest: c_uint64, file: int = -1, offset: int = 0) -> None:
    """Sets `digest` to that of these bytes, which is never 0, and writes them to the file if there is one.

    That happens once the work that is unfinished now has ended. Nothing is logged, and nothing waits.
    """
    _read(address, size, byref(digest), file, offset)


def observe(tensors: Sequence[int]) -> int:
    """As `launch`, for work of our own, which is on no stream and is not logged."""
    return int(_observe(array("q", tensors).tobytes(), len(tensors)))


class UnwrittenRun(NamedTuple):
    first: int
    end: int
    origin: int


def find_unwritten(tensors: Sequence[int]) -> list[UnwrittenRun]:
    """The tensors' bytes that nothing wrote, or that depend on such bytes."""
    words = array("q", tensors).tobytes()
    room = _find_unwritten(words, len(tensors), None, 0)
    if not room:
        return []
    runs = (c_uint64 * 3 * room)()
    return [UnwrittenRun(*run) for run in runs[: _find_unwritten(words, len(tensors), runs, room)]]


def mark_unwritten(bounds: Sequence[int], origin: int) -> None:
    """`bounds` has the first and the end address of each run."""
    _mark_unwritten(array("q", bounds).tobytes(), len(bounds), origin)


def mark_computed(tensors: Sequence[int], is_update: bool) -> None:
    """A kernel has written its results, and flags and counts get a history. An update also read them."""
    _mark_computed(array("q", tensors).tobytes(), len(tensors), is_update)


def history(tensors: Sequence[int]) -> int:
    """A fingerprint of what these flags or counts were computed from, or 0."""
    return int(_history(array("q", tensors).tobytes(), len(tensors)))


def describe_group(title: int, members: Sequence[int]) -> None:
    """For the next communicator that this thread makes, if it has as many members."""
    _describe_group(title, array("I", members).tobytes(), len(members))


class Mode(IntEnum):
    LOGGED = 0
    TRANSIENT = 1  # The thread's waits are those of a job's first steps only.
    MUTED = 2  # Its CUDA calls are carried out, but not logged.
    WAITING = 3  # A query of an event waits for it. With a time-out, PyTorch waits for a call by polling.


@contextlib.contextmanager
def mode(new: Mode) -> Iterator[None]:
    old = _set_mode(new)
    if new == Mode.WAITING and old != Mode.LOGGED:
        _set_mode(old)
    try:
        yield
    finally:
        _set_mode(old)
