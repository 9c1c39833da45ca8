#!/usr/bin/env python3
"""Times `rehearse diagnose` beside PyTorch's `torchfrtrace`, on dumps in which one rank omits the last call.

It fails unless both name that rank, and unless `rehearse` is at least 40 times faster, in under 400 MiB.
"""

import argparse
import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TENSOR_PARALLEL = 8


@dataclass
class Measure:
    output: str
    seconds: float
    cpu_seconds: float
    peak_mib: float


def dump_of(rank: int, ranks: int, entries: int, culprit: int) -> dict[str, object]:
    """Calls alternate between a tensor-parallel group and the world, whose last one never finishes."""
    first = rank - rank % TENSOR_PARALLEL
    groups = [("0", "default_pg"), (str(1 + rank // TENSOR_PARALLEL), "tp")]
    members = [list(range(ranks)), list(range(first, first + TENSOR_PARALLEL))]
    issued, completed = [0, 0], [0, 0]
    log = []
    for record in range(entries - (rank == culprit)):
        group = (entries - 1 - record) % 2
        is_done = record < entries - 1
        issued[group] += 1
        completed[group] += is_done
        log.append(
            {
                "record_id": record,
                "pg_id": group,
                "process_group": groups[group],
                "thread_name": "python",
                "thread_id": "1",
                "collective_seq_id": issued[group],
                "p2p_seq_id": 0,
                "op_id": issued[group],
                "profiling_name": "nccl:all_reduce",
                "time_created_ns": 1_750_000_000_000_000_000 + record * 1000,
                "input_sizes": [[1024]],
                "input_dtypes": ["Float"],
                "output_sizes": [[1024]],
                "output_dtypes": ["Float"],
                "state": "completed" if is_done else "scheduled",
                "time_discovered_started_ns": None,
                "time_discovered_completed_ns": None,
                "retired": is_done,
                "timeout_ms": 600_000,
                "is_p2p": False,
            }
        )
    return {
        "version": "2.10",
        "pg_config": {
            name: {"name": name, "desc": desc, "ranks": str(own)}
            for (name, desc), own in zip(groups, members, strict=True)
        },
        "pg_status": {
            str(group): {
                "last_enqueued_collective": issued[group],
                "last_started_collective": -1,
                "last_completed_collective": completed[group],
            }
            for group in range(2)
        },
        "entries": log,
    }


def measure(command: list[str]) -> Measure:
    with tempfile.TemporaryFile("w+") as output:
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.monotonic() - start
        output.seek(0)
        return Measure(output.read(), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/rehearse")
    parser.add_argument("--peer", default=str(Path(sys.executable).with_name("torchfrtrace")))
    parser.add_argument("--ranks", type=int, default=512, help="a multiple of 8")
    parser.add_argument("--entries", type=int, default=2000)
    options = parser.parse_args()
    culprit = options.ranks // 3
    with tempfile.TemporaryDirectory() as folder:
        size = sum(
            Path(folder, f"rank_{rank}").write_bytes(
                pickle.dumps(dump_of(rank, options.ranks, options.entries, culprit), protocol=2)
            )
            for rank in range(options.ranks)
        )
        print(f"{options.ranks} ranks x {options.entries} entries, {size / 2**20:.0f} MiB of pickles")
        ours = measure([options.program, "diagnose", folder, "--json"])
        theirs = measure([options.peer, folder, "--prefix", "rank_"])
    for name, own in (("rehearse diagnose", ours), ("torchfrtrace", theirs)):
        print(f"{name:18} {own.seconds:8.2f} s {own.cpu_seconds:8.2f} s of CPU {own.peak_mib:8.0f} MiB")
    ratio = theirs.seconds / ours.seconds
    print(f"{ratio:.0f} times faster, and {theirs.cpu_seconds / ours.cpu_seconds:.0f} times less CPU")
    if [finding["culprits"] for finding in json.loads(ours.output)["findings"]] != [[culprit]]:
        sys.exit(f"rehearse did not name rank {culprit}:\n{ours.output}")
    if not re.search(rf"missing ranks: \{{{culprit}\}}", theirs.output):
        sys.exit(f"torchfrtrace did not name rank {culprit}:\n{theirs.output[-2000:]}")
    if ratio < 40 or ours.peak_mib >= 400:
        sys.exit("that misses the target")


if __name__ == "__main__":
    main()
