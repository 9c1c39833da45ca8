"""Runs the ranks of `rehearse capture`.

    python -m rehearse_torch._launch FOLDER RANKS SECONDS SCRIPT [ARGUMENT...]

In the folder, rank N writes its part of the call log to `part_N`. `ending_N` is a part with its end as seen
from here. Last comes `advice`, with a note a line.
"""

import contextlib
import importlib.util
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from rehearse_torch._log import Log
from rehearse_torch._status import StatusReader

_POLL_SECONDS = 0.05
_STUCK_SECONDS = 1.0
_SECONDS_TO_EXIT = 15.0
_SECONDS_TO_STOP = 3.0


class Rank:
    def __init__(self, number: int, folder: Path, environment: dict[str, str], command: list[str]) -> None:
        self.words: Counter[str] = Counter()  # That its status has held.
        self._status = StatusReader(folder / f"status_{number}")
        self._part, self._ending = folder / f"part_{number}", folder / f"ending_{number}"
        self._part.touch()
        self._part_size = 0
        self.was_released = False
        theirs, self._control = os.pipe()
        own = dict.fromkeys(("RANK", "LOCAL_RANK", "ROLE_RANK"), str(number))
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-m", "rehearse_torch._rank", str(folder), str(theirs), *command],
            env=environment | own,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,  # Standard output is for the report.
            pass_fds=[theirs],
            start_new_session=True,
        )
        os.close(theirs)

    def follow(self) -> bool:
        """Returns whether it has done anything."""
        self._process.poll()
        words, size_before = self._status.read_more(), self._part_size
        self.words.update(words)
        self._part_size = self._part.stat().st_size
        return bool(words) or self._part_size > size_before

    @property
    def has_ended(self) -> bool:
        return bool(self.words["finished"] or self.words["failed"]) or self._process.returncode is not None

    @property
    def has_failed(self) -> bool:
        return not self.words["finished"] and bool(self.words["failed"] or self._process.returncode)

    def _statistics(self) -> list[str]:
        return Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()

    def is_stuck(self) -> bool:
        return self.words["blocked"] > self.words["resumed"] and self._statistics()[0] == "S"

    def cpu_seconds(self) -> float:
        return sum(map(int, self._statistics()[11:13])) / os.sysconf("SC_CLK_TCK")

    def tell(self, order: str) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self._control, f"{order}\n".encode())

    def reap(self, reason: str, deadline: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0.0, deadline - time.monotonic()))
        self.follow()
        status, ending = self._process.returncode, Log(self._ending)
        if status is None:
            how, _, detail = reason.partition(" ")
            ending.end(how, detail)
        elif status == 0:
            ending.end("finished")
        else:
            ending.end("died", str(signal.strsignal(-status)) if status < 0 else f"exit status {status}")
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)  # With its data loader's workers.
        self._process.wait()


def _environment(count: int) -> dict[str, str]:
    """What `torchrun --standalone` gives, on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    return {
        "OMP_NUM_THREADS": "1",
        **os.environ,
        **dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE", "ROLE_WORLD_SIZE"), str(count)),
        **dict.fromkeys(("GROUP_RANK", "TORCHELASTIC_RESTART_COUNT", "TORCHELASTIC_MAX_RESTARTS"), "0"),
        "GROUP_WORLD_SIZE": "1",
        "ROLE_NAME": "default",
        "TORCHELASTIC_RUN_ID": "rehearse",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
        "TORCH_COMPILE_DISABLE": "1",  # Compiled code would pass the recorder by.
    }


def _watch(ranks: list[Rank], timeout: float, interrupt: threading.Event) -> str:
    """Returns why any rank that still runs must stop: it is stuck, the time is out, or Ctrl-C was pressed."""
    moved_at = calm_since = time.monotonic()
    cpu_then = 0.0
    while True:
        time.sleep(_POLL_SECONDS)
        now = time.monotonic()
        if any([rank.follow() for rank in ranks]):  # noqa: C419
            moved_at = now
        live = [rank for rank in ranks if not rank.has_ended]
        if not live or interrupt.is_set():
            return "interrupted"
        cpu = sum(rank.cpu_seconds() for rank in live)
        are_stuck = all(rank.is_stuck() for rank in live)
        # A large transfer also blocks every rank, but keeps gloo's threads busy.
        if moved_at == now or not are_stuck or cpu - cpu_then > 0.05 * len(live):
            calm_since, cpu_then = now, cpu
        if now - calm_since > _STUCK_SECONDS:
            if any(rank.was_released or rank.has_failed for rank in ranks):
                return "stuck"
            calm_since = now
            for rank in live:
                rank.was_released = True
                rank.tell("release")
        # Importing PyTorch takes long on a busy machine, and is no part of the script.
        if not all(rank.has_ended or rank.words["ready"] for rank in ranks):
            moved_at = now
        if now - moved_at > timeout:
            return f"timed_out {timeout:g}"


def main() -> None:
    folder, count, timeout, command = Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), sys.argv[4:]
    if importlib.util.find_spec("torch") is None:
        sys.exit(f"{sys.executable} has no PyTorch")
    interrupt = threading.Event()
    signal.signal(signal.SIGTERM, lambda number, frame: interrupt.set())
    environment = _environment(count)
    ranks: list[Rank] = []
    reason = "interrupted"
    try:
        ranks.extend(Rank(number, folder, environment, command) for number in range(count))
        reason = _watch(ranks, timeout, interrupt)
    finally:
        for rank in ranks:
            rank.tell(reason)
        is_clean = all(rank.has_ended and not (rank.has_failed or rank.was_released) for rank in ranks)
        deadline = time.monotonic() + (_SECONDS_TO_EXIT if is_clean else _SECONDS_TO_STOP)
        for rank in ranks:
            rank.reap(reason, deadline)
    is_lazy = any(rank.words["lazy"] for rank in ranks)
    advice = "without `device_id`, sends and receives follow other rules: try --backend nccl-lazy too\n"
    (folder / "advice").write_text(advice if is_lazy else "", encoding="utf-8")


if __name__ == "__main__":
    main()
