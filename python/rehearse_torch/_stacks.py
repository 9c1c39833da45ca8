"""Where in the user's code a thread is."""

import inspect
import os
import sys
import sysconfig
import traceback
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

Frame = tuple[str, str, int]  # A file, a function and a line.

_LIBRARIES = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
_OWN_FOLDER = str(Path(__file__).parent) + os.sep
_LEFT_OUT = (_OWN_FOLDER, "<frozen ")
_PACKAGE_FOLDERS = frozenset(("site-packages", "dist-packages", "torch"))
_PASSING_ON = ("redispatch", "__array__")  # PyTorch's, for our hooks and for NumPy.
_FIRST_FOLDER = Path.cwd()  # The script may leave it.
_users_packages: list[str] = []


def count_as_users(folder: str) -> None:
    """For the package that `-m` names, which may be installed."""
    _users_packages.append(folder + os.sep)
    is_users.cache_clear()


@cache
def is_users(file: str) -> bool:
    if file == sys.argv[0] or file.startswith(tuple(_users_packages)):
        return True
    return not file.startswith((*_LIBRARIES, _OWN_FOLDER, "<")) and _PACKAGE_FOLDERS.isdisjoint(
        Path(file).parts
    )


def is_left_out(file: str) -> bool:
    """Of stacks and tracebacks."""
    return file.startswith(_LEFT_OUT)


def is_ours(file: str) -> bool:
    return file.startswith(_OWN_FOLDER)


def calling_frame() -> FrameType:
    """The innermost frame that is not ours, and does not merely pass a call on."""
    frame = sys._getframe()
    while frame.f_back and (is_ours(frame.f_code.co_filename) or frame.f_code.co_name in _PASSING_ON):
        frame = frame.f_back
    return frame


def users_frame() -> FrameType | None:
    """The innermost frame that belongs to no installed package."""
    frame: FrameType | None = sys._getframe()
    while frame and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def variables_of(frame: FrameType) -> dict[str, Any]:
    live, code = frame.f_locals, frame.f_code
    variables = dict(live)
    # Before Python 3.13 this is a copy that stays with the frame, and would keep its tensors alive. A program
    # that has called `locals()` holds it too.
    is_copy = code.co_flags & inspect.CO_OPTIMIZED and type(live) is dict and not sys.gettrace()
    if is_copy and sys.getrefcount(live) <= 3:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            live.pop(name, None)
    return variables


def stack_at(frame: FrameType | None) -> list[Frame]:
    """The outermost frame comes first."""
    frames = []
    while frame:
        code = frame.f_code
        if not is_left_out(code.co_filename):
            frames.append((code.co_filename, code.co_name, frame.f_lineno or 0))
        frame = frame.f_back
    return frames[::-1]


def stack_of_error(error: BaseException) -> list[Frame]:
    return [
        (frame.f_code.co_filename, frame.f_code.co_name, line or 0)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not is_left_out(frame.f_code.co_filename)
    ]


def absolute_path(file: str) -> str:
    return str(_FIRST_FOLDER / file)


def short_path(file: str) -> str:
    path = _FIRST_FOLDER / file
    return str(path.relative_to(_FIRST_FOLDER) if path.is_relative_to(_FIRST_FOLDER) else path)
