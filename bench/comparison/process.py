"""Runs one process, and measures it."""

import json
import os
import resource
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Words = Sequence[str | int | float | Path]


class Missing(Exception):
    """Something that a measurement needs is not installed."""


class Failure(Exception):
    """A program failed, or gave the wrong answer."""


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_mib: float
    is_finished: bool = True  # Otherwise it ran into a bound, and the true figures are larger.
    is_disturbed: bool = False  # By other work, so much that it would flatter the other side.


@dataclass(frozen=True)
class Outcome:
    output: str
    seconds: float  # Of CPU, user and system, over all threads.
    peak_mib: float

    def json(self) -> Any:
        return json.loads(self.output)

    def sample(self, seconds: float | None = None) -> Sample:
        """Of the whole process, unless it has timed a part of itself."""
        return Sample(self.seconds if seconds is None else seconds, self.peak_mib)


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise Failure(f"{what} is {actual}, not {expected}")


def execute(
    words: Words,
    variables: Mapping[str, str] | None = None,
    folder: Path | None = None,
    limit: float = 600,
    statuses: Sequence[int] = (0,),
) -> Outcome:
    """Raises `Failure` unless the status is one of `statuses` within `limit` seconds."""
    command = [str(word) for word in words]
    with (
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
        tempfile.NamedTemporaryFile("w+") as peak_kib,
    ):
        start, earlier = time.perf_counter(), _seconds_of_children()
        # A child inherits its parent's peak of memory, so the parent must be smaller than Python.
        process = subprocess.Popen(
            ["time", "--quiet", "--format=%M", f"--output={peak_kib.name}", *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            cwd=folder,
            env={**os.environ, **(variables or {})},
            # Not a new session, which Linux may schedule apart, whatever our `nice`.
            process_group=0,
        )
        status = _wait(process, limit)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status not in statuses:
            ending = f"took more than {limit:g} s" if seconds >= limit else f"ended with status {status}"
            raise Failure(f"`{shlex.join(command)}` {ending}\n{output.read()[-2000:]}{errors.read()[-2000:]}")
        return Outcome(output.read(), _seconds_of_children() - earlier, int(peak_kib.read()) / 1024)


def _seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _wait(process: "subprocess.Popen[bytes]", limit: float) -> int:
    def stop() -> None:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)

    # `wait` with a time-out polls, which would add milliseconds.
    timer = threading.Timer(limit, stop)
    timer.start()
    try:
        return process.wait()
    finally:
        timer.cancel()
        stop()
