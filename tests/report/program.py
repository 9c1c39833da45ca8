"""Runs the program that the variable REHEARSE names, as a user would."""

import fcntl
import json
import os
import pty
import struct
import subprocess
import tempfile
import termios
import tty
import unittest
from contextlib import suppress
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ["REHEARSE"]).resolve()

HANG = ROOT / "scenarios/programs/exchange.yaml"
RACE = ROOT / "scenarios/programs/missing_record_stream.yaml"
SWAP = ROOT / "scenarios/schedules/faulty/zbv_defer_recv_2_ranks.wrong_value.csv"
PIPELINE = ROOT / "scenarios/schedules/1f1b_2_ranks.csv"
DUMPS = ROOT / "tests/record/gloo"


class ProgramTest(unittest.TestCase):
    """Each test has a folder of its own, in which the program runs."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="rehearse-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.settings = {**os.environ, "XDG_CACHE_HOME": folder.name, "TERM": "xterm", "NO_COLOR": ""}

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text, encoding="utf-8")
        return self.folder / name

    def piped(self, *words: str | Path, status: tuple[int, ...] = (0, 1)) -> str:
        """Standard output and then standard error."""
        done = subprocess.run(
            [PROGRAM, *words], cwd=self.folder, env=self.settings, capture_output=True, timeout=120
        )
        self.assertIn(done.returncode, status, done.stderr)
        return (done.stdout + done.stderr).decode()

    def on_terminal(self, *words: str | Path, width: int = 100, **settings: str) -> str:
        screen, terminal = pty.openpty()
        tty.setraw(terminal)
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, width, 0, 0))
        shown = b""
        with subprocess.Popen(
            [PROGRAM, *words],
            cwd=self.folder,
            env={**self.settings, **settings},
            stdin=subprocess.DEVNULL,
            stdout=terminal,
            stderr=terminal,
        ):
            os.close(terminal)
            with suppress(OSError):  # This is how Linux says that the other end has closed.
                while more := os.read(screen, 1 << 16):
                    shown += more
        os.close(screen)
        return shown.decode()

    def report(self, *words: str | Path) -> Path:
        self.piped(*words, "--report", "page.html")
        return self.folder / "page.html"

    def perfetto(self, *words: str | Path) -> list[dict[str, Any]]:
        self.piped(*words, "--perfetto", "trace.json")
        return list(json.loads((self.folder / "trace.json").read_bytes())["traceEvents"])
