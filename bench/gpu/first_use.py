"""Plays rank programs on real NCCL with no warm-up, and prints how each ends beside the verdict of `check`.

It exits 1 if a program that `check` proves hangs, or if one cannot be played. A hang that does not show is
only marked, since the models allow for more than any one version of NCCL does.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

START_UP_SECONDS = 180


def job_in(path: Path, library: str) -> dict[str, Any]:
    scenario = yaml.safe_load(path.read_text())
    params = scenario.get("params", {})
    ranks = eval(str(scenario["ranks"]), dict(params))

    def value_of(expression: object) -> Any:
        return eval(str(expression), params | {"world": ranks})

    return {
        "library": library,
        "backend": scenario.get("backend", "nccl") if library == "nccl" else library,
        "ranks": ranks,
        "params": params,
        "groups": {
            name: [value_of(member) for member in value_of(members)]
            for name, members in scenario.get("groups", {}).items()
        },
        "program": scenario["program"],
        "connected": scenario.get("connected", False),
    }


def verdict_on(path: Path, job: dict[str, Any], rehearse: str) -> str:
    command = [rehearse, "check", str(path), "--backend", job["backend"], "--json"]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    hangs = {finding["severity"] for finding in result.get("findings", []) if finding["kind"] == "hang"}
    return "hang" if "error" in hangs else "may hang" if hangs else str(result.get("verdict", "refused"))


def outcome_of(ranks: list[subprocess.Popen[bytes]], folder: Path, hang_seconds: float) -> str:
    stages = [("ready", START_UP_SECONDS, "fails"), ("finished", hang_seconds, "hangs")]
    for stage, seconds, at_the_limit in stages:
        deadline = time.monotonic() + seconds
        while len(list(folder.glob(stage + "*"))) < len(ranks):
            if any(rank.poll() is not None for rank in ranks):
                return "fails"
            if time.monotonic() > deadline:
                return at_the_limit
            time.sleep(0.1)
    return "finishes"


def play(job: dict[str, Any], options: argparse.Namespace) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.json").write_text(json.dumps(job))
        player = [options.wrapper, options.python, str(Path(__file__).with_name("play_rank.py")), folder]
        loopback = ["NCCL_SOCKET_IFNAME=lo", "GLOO_SOCKET_IFNAME=lo"]
        ranks = [
            subprocess.Popen(["env", *loopback, f"RANK={rank}", *player, str(rank)], stdin=subprocess.PIPE)
            for rank in range(job["ranks"])
        ]
        try:
            return outcome_of(ranks, Path(folder), options.hang_seconds)
        finally:
            for rank in ranks:
                rank.kill()
            for rank in ranks:
                rank.communicate()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rehearse", help="the program")
    parser.add_argument("scenarios", nargs="+", type=Path)
    parser.add_argument("--python", default=sys.executable, help="one that has PyTorch")
    parser.add_argument("--library", choices=["nccl", "gloo"], default="nccl", help="gloo needs no GPU")
    parser.add_argument("--wrapper", default="env", help="starts each rank, as scripts/share-gpu does")
    parser.add_argument("--most-ranks", type=int, default=4)
    parser.add_argument("--hang-seconds", type=float, default=20)
    options = parser.parse_args()

    status = 0
    for path in options.scenarios:
        job = job_in(path, options.library)
        if job["ranks"] > options.most_ranks or job["connected"]:
            print(f"{path.stem}: left out, as it needs more ranks or connections that are made beforehand")
            continue
        verdict, outcome = verdict_on(path, job, options.rehearse), play(job, options)
        is_wrong = outcome == "fails" or (outcome == "hangs" and "hang" not in verdict)
        mark = "WRONG" if is_wrong else "not shown" if (verdict, outcome) == ("hang", "finishes") else ""
        print(f"{path.stem:<48} check: {verdict:<9} {options.library}: {outcome:<9} {mark}", flush=True)
        status |= is_wrong
    return status


if __name__ == "__main__":
    sys.exit(main())
