"""How a rank tells the launcher what it is doing: a word a line, in a file of its own.

ready             the script begins
blocked, resumed  around the time that the main thread really waits
lazy              it has made a call for which NCCL would have made a communicator
finished, failed  the script has ended, and so has the log
"""

from pathlib import Path


class Status:
    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)

    def say(self, word: str) -> None:
        self._file.write(f"{word}\n".encode())


class StatusReader:
    """Follows the file as it grows."""

    def __init__(self, path: Path) -> None:
        path.touch()
        self._path = path
        self._offset = 0

    def read_more(self) -> list[str]:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(whole_lines) + len(newline)
        return whole_lines.decode().split()
