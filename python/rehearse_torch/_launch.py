"""Starts the ranks of `rehearse capture`, and watches them until they have ended or are stuck.

    python -m rehearse_torch._launch FOLDER RANKS NODES SECONDS script|module NAME [ARGUMENT...]

Last, it writes `ranks` in the folder, with the name of each rank's files on a line.
"""

import importlib.util
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from rehearse_torch._processes import MACHINE_FAILURE, Job, Process
from rehearse_torch._status import append_line, job_folder, refuse

_POLL_SECONDS = 0.05
_STUCK_SECONDS = 1.0
_SECONDS_TO_EXIT = 30.0
_SECONDS_TO_STOP = 5.0
_EXITS_AT_ONCE = 8
_SECONDS_BETWEEN_EXITS = 10.0


def _describe_job(folder: Path, size: int, nodes: int) -> None:
    """Sets what `torchrun` gives all ranks, on loopback, and describes their machines to the virtual GPU."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (folder / "messages").mkdir()
    (folder / "orders").touch()
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # It speaks of this machine's GPUs.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ |= {
        **dict.fromkeys(("WORLD_SIZE", "ROLE_WORLD_SIZE"), str(size)),
        **dict.fromkeys(("LOCAL_WORLD_SIZE", "REHEARSE_GPU_COUNT"), str(size // nodes)),
        **dict.fromkeys(("TORCHELASTIC_RESTART_COUNT", "TORCHELASTIC_MAX_RESTARTS"), "0"),
        "GROUP_WORLD_SIZE": str(nodes),
        "ROLE_NAME": "default",
        "TORCHELASTIC_RUN_ID": "rehearse",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "GLOO_SOCKET_IFNAME": "lo",
        "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # A process that has asked CUDA itself cannot be forked.
        "REHEARSE_GPU_FOLDER": str(folder / "messages"),
        "REHEARSE_LAUNCHER": str(os.getpid()),
    }


def _start_fork_servers(size: int, command: list[str]) -> list[subprocess.Popen[bytes]]:
    """Real ranks hash strings differently, so their sets iterate in different orders, and forks would not.

    Two servers with a seed each show that, at the cost of importing PyTorch twice. Ranks whose numbers differ
    in one bit, as neighbours in a mesh do, come from different ones.
    """
    ranks_by_seed: dict[str, list[str]] = {}
    for rank in range(size):
        given = os.environ.get("PYTHONHASHSEED", "")
        seed = given if given.isdigit() else str(1 + rank.bit_count() % 2)
        ranks_by_seed.setdefault(seed, []).append(str(rank))
    # Standard output is for the report.
    path = os.environ.get("REHEARSE_OUTPUT")
    output = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND) if path else sys.stderr.fileno()
    return [
        subprocess.Popen(
            [sys.executable, "-u", "-m", "rehearse_torch._fork_server", ",".join(ranks), *command],
            env=os.environ | {"PYTHONHASHSEED": seed},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        for seed, ranks in ranks_by_seed.items()
    ]


def _order(line: str) -> None:
    append_line(job_folder() / "orders", line)


def _let_leave(processes: list[Process]) -> None:
    _order(f"leave {' '.join(str(process.id) for process in processes)}")


class _StallDetector:
    """Tells when all ranks have been waiting for each other for a while."""

    def __init__(self) -> None:
        self._calm_since = time.monotonic()
        self._cpu_seconds = 0.0

    def is_stalled(self, live: list[Process], has_moved: bool) -> bool:
        now, cpu_seconds = time.monotonic(), sum(rank.cpu_seconds for rank in live)
        # A large transfer also blocks every rank, but keeps their threads busy.
        is_busy = cpu_seconds - self._cpu_seconds > 0.05 * len(live)
        is_calm = bool(live) and not has_moved and not is_busy and all(rank.is_stuck for rank in live)
        is_stalled = is_calm and now - self._calm_since > _STUCK_SECONDS
        if is_stalled or not is_calm:
            self._calm_since, self._cpu_seconds = now, cpu_seconds
        return is_stalled


def _show_progress(ranks: list[Process], size: int, seconds: float) -> None:
    """The cursor goes back to the line's beginning, so that the script's own output takes its place."""
    if sys.stderr.isatty():
        ended, logged = sum(rank.has_ended for rank in ranks), sum(rank.part_bytes for rank in ranks)
        line = f"recording: {seconds:.0f} s, {logged / 2**20:.1f} MiB logged, {ended} of {size} ranks ended"
        print(f"\033[K{line}\r", end="", file=sys.stderr, flush=True)


def _watch(
    job: Job, servers: list[subprocess.Popen[bytes]], timeout: float, interrupt: threading.Event
) -> str:
    """Returns why any rank that still runs must stop."""
    began_at = moved_at = time.monotonic()
    stalls, were_released, have_left = _StallDetector(), False, False
    while not (interrupt.wait(_POLL_SECONDS) or (job_folder() / "refusal").exists()):
        has_moved, now = job.follow(), time.monotonic()
        places, parent = job.ranks, job.parent
        ranks = [rank for rank in places if rank]
        live = [rank for rank in ranks if not rank.has_ended]
        has_failure = any(rank.has_failed for rank in ranks)
        _show_progress(ranks, len(places), now - began_at)
        if job.has_spawned_again or any(server.poll() for server in servers) or (parent and parent.has_ended):
            break
        if sum(rank.part_bytes for rank in ranks) > float(os.environ.get("REHEARSE_MOST_LOGGED", "inf")):
            break
        if len(ranks) == len(places) and not live and not have_left:
            if has_failure or not parent:
                break
            _let_leave(ranks)
            have_left = True
        if len(ranks) == len(places) and stalls.is_stalled(live, has_moved):
            if were_released or has_failure:
                return "stuck"
            _order("release")
            were_released = True
        # Importing PyTorch takes long on a busy machine, and is no part of the script.
        if has_moved or not (parent or (all(places) and all(rank.said["ready"] for rank in live))):
            moved_at = now
        if now - moved_at > timeout:
            return f"timed_out {timeout:g}"
    return "interrupted"


def _wait_while(is_busy: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while is_busy() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def _let_leave_in_turns(job: Job) -> None:
    """Python's clean-up makes a rank copy about 160 MiB that it has shared with its fork server till then."""
    turn: list[Process] = []

    def is_leaving() -> bool:
        job.follow()
        return any(process.is_alive for process in turn)

    # Rank 0 serves the store, so it goes last.
    rank_0 = job.ranks[0]
    processes = sorted(job.processes.values(), key=lambda process: process is rank_0)
    for first in range(0, len(processes), _EXITS_AT_ONCE):
        _wait_while(is_leaving, _SECONDS_BETWEEN_EXITS)
        turn = processes[first : first + _EXITS_AT_ONCE]
        _let_leave(turn)


def _end_all(job: Job, servers: list[subprocess.Popen[bytes]], reason: str) -> None:
    is_clean = all(rank and rank.said["finished"] for rank in job.ranks)
    _order(f"stop {reason}")
    _let_leave_in_turns(job)
    _wait_while(
        lambda: any(server.poll() is None for server in servers),
        _SECONDS_TO_EXIT if is_clean else _SECONDS_TO_STOP,
    )
    job.follow()
    for rank in filter(None, job.ranks):
        rank.write_ending(reason, job.gaps())
    for server in servers:
        server.kill()
        server.wait()
    for process in job.processes.values():
        process.kill_with_children()
    if sys.stderr.isatty():
        print("\033[K", end="", file=sys.stderr)


def main() -> None:
    folder, (size, nodes), timeout = Path(sys.argv[1]), map(int, sys.argv[2:4]), float(sys.argv[4])
    if importlib.util.find_spec("torch") is None:
        sys.exit(f"{sys.executable} has no PyTorch")
    interrupt = threading.Event()
    signal.signal(signal.SIGTERM, lambda number, frame: interrupt.set())
    _describe_job(folder, size, nodes)
    job, reason = Job(folder, size), "interrupted"
    servers = _start_fork_servers(size, sys.argv[5:])
    try:
        reason = _watch(job, servers, timeout, interrupt)
        has_server_failed = any(server.poll() for server in servers)
    finally:
        _end_all(job, servers, reason)
    if any(process.exit_status == MACHINE_FAILURE for process in job.processes.values()):
        refuse(f"the ranks cannot write their files in {folder.parent}")
    if not has_server_failed:
        names = (rank.id if rank else "absent" for rank in job.ranks)
        (folder / "ranks").write_text("".join(f"{name}\n" for name in names), encoding="utf-8")


if __name__ == "__main__":
    main()
