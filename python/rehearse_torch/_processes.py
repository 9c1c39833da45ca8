"""The job's processes as the launcher sees them."""

import contextlib
import os
import signal
from collections import Counter
from pathlib import Path

from rehearse_torch._log import PART_HEADER, end_record, gap_record
from rehearse_torch._status import Follower

MACHINE_FAILURE = 74  # The status with which the recorder ends a process, as in `record/process/fail.h`.


class Process:
    def __init__(self, status: Path) -> None:
        self.id = int(status.stem)
        self.said: Counter[str] = Counter()
        self.numbers: dict[str, list[int]] = {}  # That came with each word.
        self.part_bytes = 0
        self.cpu_seconds = 0.0
        self.is_alive = True
        self._is_asleep = False
        self._status = Follower(status)
        self._part, self._ending = status.with_suffix(".part"), status.with_suffix(".ending")

    def follow(self) -> bool:
        """Returns whether it has done anything."""
        self._look_at_kernel()
        lines, bytes_before = self._status.read_more(), self.part_bytes
        for word, *numbers in map(str.split, lines):
            self.said[word] += 1
            self.numbers[word] = list(map(int, numbers))
        self.part_bytes = self._part.stat().st_size if self._part.exists() else 0
        return bool(lines) or self.part_bytes > bytes_before

    def _look_at_kernel(self) -> None:
        try:
            fields = Path(f"/proc/{self.id}/stat").read_text().rpartition(")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            fields = ["Z"]
        self.is_alive = self.is_alive and fields[0] != "Z"
        self._is_asleep = fields[0] == "S"
        if self.is_alive:
            self.cpu_seconds = sum(map(int, fields[11:13])) / os.sysconf("SC_CLK_TCK")

    @property
    def exit_status(self) -> int | None:
        return self.numbers["exit"][0] if self.said["exit"] else None

    @property
    def has_ended(self) -> bool:
        return bool(self.said["finished"] or self.said["failed"]) or not self.is_alive

    @property
    def has_failed(self) -> bool:
        return not self.said["finished"] and bool(self.said["failed"] or self.exit_status)

    @property
    def is_stuck(self) -> bool:
        return self.said["blocked"] > self.said["resumed"] and self._is_asleep

    def write_ending(self, reason: str, gaps: list[str]) -> None:
        """Says how it ended as seen from outside, which counts only if its own part does not say."""
        finished, status = end_record("finished"), self.exit_status
        if gaps and self.said["finished"]:
            os.truncate(self._part, self.part_bytes - len(finished))
            self._ending.write_bytes(b"".join([PART_HEADER, *map(gap_record, gaps), finished]))
            return
        if self.is_alive:
            how, _, detail = reason.partition(" ")
            end = end_record(how, detail)
        elif status is None:
            end = end_record("died", "it ended at once, with a status that only its parent saw")
        elif status:
            end = end_record(
                "died", str(signal.strsignal(-status)) if status < 0 else f"exit status {status}"
            )
        else:
            end = finished
        self._ending.write_bytes(PART_HEADER + end)

    def kill_with_children(self) -> None:
        """Each rank that the launcher started leads a process group."""
        if self.said["rank"]:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.id, signal.SIGKILL)


class Job:
    def __init__(self, folder: Path, size: int) -> None:
        self._folder = folder
        self._size = size
        self.processes: dict[str, Process] = {}

    def follow(self) -> bool:
        """Returns whether any process has done anything."""
        for status in sorted(self._folder.glob("*.status")):
            if status.name not in self.processes:
                self.processes[status.name] = Process(status)
        return any([process.follow() for process in self.processes.values()])  # noqa: C419

    def _that_said(self, word: str) -> list[Process]:
        return [process for process in self.processes.values() if process.said[word]]

    @property
    def parent(self) -> Process | None:
        """The process that has started the ranks, if the script did that itself."""
        firsts = (process for process in self._that_said("rank") if process.numbers["rank"] == [0])
        return next(firsts, None) if self._that_said("spawned") else None

    @property
    def ranks(self) -> list[Process | None]:
        """None for a rank that has not come yet."""
        spawned = self._that_said("spawned")
        word, size = ("spawned", spawned[0].numbers["spawned"][1]) if spawned else ("rank", self._size)
        by_rank = {process.numbers[word][0]: process for process in reversed(self._that_said(word))}
        return [by_rank.get(rank) for rank in range(size)]

    @property
    def has_spawned_again(self) -> bool:
        return len(self._that_said("spawned")) > sum(rank is not None for rank in self.ranks)

    def gaps(self) -> list[str]:
        parent = self.parent
        causes = {
            "a second round of processes": self.has_spawned_again,
            "a process group in a process that a rank started": bool(self._that_said("stray")),
            "a parent process that did not finish": not self.has_spawned_again
            and parent is not None
            and not parent.said["finished"],
        }
        return [cause for cause, holds in causes.items() if holds]
