"""One process on the virtual GPU, which reads its own part of the call log. Import it before torch."""

import contextlib
import json
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

from rehearse_torch import _device, _native
from rehearse_torch._device.memory import operand
from rehearse_torch._log import Kind, Log

log = Log()
_PART = Path("part")
_texts, _frames = [None], [()]
_read = SimpleNamespace(bytes=len("rehearse part 1\n"))


def begin(*, with_kernels=True):
    log.begin(_PART)
    if with_kernels:
        install_kernels()


def install_kernels():
    _device.install(log, lambda: None)
    _device.begin()


class _Fields:
    def __init__(self, data):
        self.data, self.at = data, 0

    def number(self):
        value = shift = 0
        while True:
            byte = self.take(1)[0]
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value

    def numbers(self, count):
        return [self.number() for _ in range(count)]

    def take(self, count):
        self.at += count
        return self.data[self.at - count : self.at]

    def text(self):
        return self.take(self.number()).decode()

    def operands(self):
        """Each is a list of ranges: an allocation, an offset, a length, a stride and a count."""
        operands = []
        for _ in range(self.number()):
            self.numbers(2)
            operands.append([tuple(self.numbers(5)) for _ in range(self.number())])
            self.numbers(2)
        return operands


def _new_records():
    with _PART.open("rb") as part:
        part.seek(_read.bytes)
        records = _Fields(part.read())
    _read.bytes += len(records.data)
    while records.at < len(records.data):
        yield records.number(), _Fields(records.take(records.number()))


def _catch_up(seen):
    for kind, fields in _new_records():
        if kind == Kind.TEXT:
            _texts.append(fields.text())
        elif kind == Kind.FRAME:
            caller, file, function, line = fields.numbers(4)
            _frames.append((*_frames[caller], (_texts[file], _texts[function], line)))
        elif kind == Kind.KERNEL:
            stack, _, name = fields.numbers(3)
            reads, writes, (_, flops) = fields.operands(), fields.operands(), fields.numbers(2)
            kernel = SimpleNamespace(name=_texts[name], reads=reads, writes=writes, flops=flops)
            kernel.stack = _frames[stack]
            seen.kernels.append(kernel)
        elif kind == Kind.HOST_WAIT:
            seen.waits += 1
        elif kind == Kind.PLACEMENT:
            seen.placements.append(tuple(fields.numbers(4)[1:]))
        elif kind == Kind.GAP:
            fields.numbers(2)
            seen.gaps.append(fields.text())
        elif kind == Kind.REPLACEMENT:
            seen.replacements.append((fields.text(), fields.text()))
        elif kind == Kind.END:
            seen.end = (_frames[fields.number()], fields.number(), fields.text())


def _nothing_seen():
    return SimpleNamespace(kernels=[], waits=0, placements=[], gaps=[], replacements=[], end=None)


def unread():
    seen = _nothing_seen()
    _catch_up(seen)
    return seen


@contextlib.contextmanager
def watching():
    """Gives what is logged inside it, once it has ended."""
    unread()
    seen = _nothing_seen()
    try:
        yield seen
    finally:
        _catch_up(seen)


@contextlib.contextmanager
def busy(*tensors):
    """Inside it an unfinished kernel writes these tensors, as a collective would that waits for a rank."""
    words = [word for tensor in tensors for word in operand(tensor, True)]
    _native.await_memory(words)
    ticket = _native.launch(0, log.text("busy"), 0, 0, words)
    try:
        yield
    finally:
        _native.finish(ticket)


def error_of(function):
    try:
        function()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "no error"


def run_checks(names):
    """Runs each `check_*` function, and prints how many ran and those that failed."""
    checks = {name: check for name, check in names.items() if name.startswith("check_")}
    failures = {}
    for name in sys.argv[1:] or checks:
        try:
            checks[name]()
        except Exception:
            failures[name] = traceback.format_exc(-4)
    print(json.dumps({"ran": len(checks), "failures": failures}, indent=1))
