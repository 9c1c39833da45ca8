"""Runs the ranks of `rehearse capture`.

    python -m rehearse_torch._launch FOLDER RANKS SECONDS SCRIPT [ARGUMENT...]

It leaves `recording.yaml` in the folder, and `ending`: a word for how the ranks ended, then a note a line.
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
from pathlib import Path

from rehearse_torch._log import Event, LogReader
from rehearse_torch._scenario import scenario_of, site_text

_POLL_SECONDS = 0.05
_STUCK_SECONDS = 1.0
_SECONDS_TO_EXIT = 15.0
_SECONDS_TO_STOP = 3.0


class Rank:
    def __init__(self, number: int, folder: Path, environment: dict[str, str], command: list[str]) -> None:
        path = folder / f"rank_{number}"
        path.touch()
        self.log = LogReader(path)
        self.end: Event | None = None
        self._waits = 0
        theirs, self._control = os.pipe()
        own = dict.fromkeys(("RANK", "LOCAL_RANK", "ROLE_RANK"), str(number))
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-m", "rehearse_torch._rank", str(path), str(theirs), *command],
            env=environment | own,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,  # Standard output is for the report.
            pass_fds=[theirs],
            start_new_session=True,
        )
        os.close(theirs)

    def follow(self) -> bool:
        """Returns whether the log has grown."""
        status = self._process.poll()
        events = self.log.read_more()
        for event in events:
            self._waits += {"blocked": 1, "resumed": -1}.get(event["kind"], 0)
            if event["kind"] == "end" and not self.end:
                self.end = event
        if status is not None and not self.end:
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            self.end = {"how": "died" if status else "finished", "text": cause}
        return bool(events)

    def _statistics(self) -> list[str]:
        return Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()

    def is_stuck(self) -> bool:
        return self._waits > 0 and self._statistics()[0] == "S"

    def cpu_seconds(self) -> float:
        return sum(map(int, self._statistics()[11:13])) / os.sysconf("SC_CLK_TCK")

    def release(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self._control, b"r")

    def stop(self) -> None:
        os.close(self._control)

    def reap(self, deadline: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0.0, deadline - time.monotonic()))
        self.follow()
        self.end = self.end or {"how": "stopped"}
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
    """Returns "ended", "hung", "interrupted", or "timed_out" if a rank was neither moving nor in a call."""
    outcome = "ended"
    moved_at = calm_since = time.monotonic()
    cpu_then = 0.0
    while True:
        time.sleep(_POLL_SECONDS)
        now = time.monotonic()
        if any([rank.follow() for rank in ranks]):  # noqa: C419
            moved_at = now
        live = [rank for rank in ranks if not rank.end]
        if not live:
            return outcome
        if interrupt.is_set():
            return outcome if outcome == "hung" else "interrupted"
        cpu = sum(rank.cpu_seconds() for rank in live)
        are_stuck = all(rank.is_stuck() for rank in live)
        # A large transfer also blocks every rank, but keeps gloo's threads busy.
        if moved_at == now or not are_stuck or cpu - cpu_then > 0.05 * len(live):
            calm_since, cpu_then = now, cpu
        if now - calm_since > _STUCK_SECONDS:
            if outcome == "hung" or any(rank.end and rank.end["how"] != "finished" for rank in ranks):
                return outcome
            outcome, calm_since = "hung", now
            for rank in live:
                rank.release()
        # Importing PyTorch takes long on a busy machine, and is no part of the script.
        if not all(rank.end or rank.log.events for rank in ranks):
            moved_at = now
        if now - moved_at > timeout:
            return outcome if outcome == "hung" else "timed_out"


def _notes(ranks: list[Rank], outcome: str, timeout: float) -> list[str]:
    notes = {
        "hung": [
            "the script hung while it was recorded, so its later calls were recorded without their data"
        ],
        "timed_out": [f"no rank made a call for {timeout:g} s; if the script is only slow, raise --timeout"],
        "interrupted": ["the script was interrupted, so only its calls until then were checked"],
    }.get(outcome, [])
    calls = (event for rank in ranks for event in rank.log.events if event["kind"] == "call")
    if stray := next((call for call in calls if not call["on_main_thread"]), None):
        place = f", as at {site_text(stray['site'])}" if stray["site"] else ""
        notes.append(f"other threads made calls{place}, and only the order of this run was checked")
    by_ending: dict[str, list[str]] = {}
    for number, rank in enumerate(ranks):
        end = rank.end or {}
        place = f" at {site_text(end['site'])}" if end.get("site") else ""
        texts = {
            "raised": f"raised `{end.get('text')}`{place}",
            "died": f"died ({end.get('text')})",
            "stopped": f"had to be stopped{place}",
        }
        if end["how"] in texts:
            by_ending.setdefault(texts[end["how"]], []).append(str(number))
    for text, numbers in by_ending.items():
        notes.append(f"rank{'s' * (len(numbers) > 1)} {', '.join(numbers)} {text}")
    return notes


def main() -> None:
    folder, count, timeout, command = Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), sys.argv[4:]
    if importlib.util.find_spec("torch") is None:
        sys.exit(f"{sys.executable} has no PyTorch")
    interrupt = threading.Event()
    signal.signal(signal.SIGTERM, lambda number, frame: interrupt.set())
    environment = _environment(count)
    ranks: list[Rank] = []
    outcome = "interrupted"
    try:
        ranks.extend(Rank(number, folder, environment, command) for number in range(count))
        outcome = _watch(ranks, timeout, interrupt)
    finally:
        for rank in ranks:
            rank.stop()
        have_finished = all(rank.end and rank.end["how"] == "finished" for rank in ranks)
        is_clean = have_finished and outcome == "ended"
        deadline = time.monotonic() + (_SECONDS_TO_EXIT if is_clean else _SECONDS_TO_STOP)
        for rank in ranks:
            rank.reap(deadline)
    notes = _notes(ranks, outcome, timeout)
    logs = [rank.log.events for rank in ranks]
    if not notes and not any(event["kind"] == "call" for log in logs for event in log):
        notes.append("the script made no call of `torch.distributed`")
    word = "stopped" if outcome in ("timed_out", "interrupted") else "cut_short" if notes else "whole"
    if _would_be_lazy(logs):
        notes.append(
            "without `device_id`, sends and receives follow other rules: try --backend nccl-lazy too"
        )
    (folder / "recording.yaml").write_text(scenario_of(logs, notes), encoding="utf-8")
    (folder / "ending").write_text("\n".join([word, *notes]), encoding="utf-8", errors="replace")


def _would_be_lazy(logs: list[list[Event]]) -> bool:
    events = [event for log in logs for event in log]
    return any(event["kind"] == "start" and not event["has_device_id"] for event in events) and any(
        event["kind"] == "call"
        and not event["is_batch"]
        and event["parts"][0]["function"] in ("send", "recv")
        for event in events
    )


if __name__ == "__main__":
    main()
