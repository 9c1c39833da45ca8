"""The program under test, and the places that a measurement uses."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .process import Failure, Missing, Outcome, Sample, Words, execute, expect

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "bench/peers"
WORKLOADS = ROOT / "bench/workloads"

Params = Mapping[str, int]


@dataclass(frozen=True)
class Bench:
    program: Path
    build_folder: Path
    scratch: Path
    is_quick: bool

    def rehearse(self, command: str, file: Path, params: Params, options: Words = ()) -> Outcome:
        settings = [f"--set={name}={value}" for name, value in params.items()]
        return execute([self.program, command, file, *settings, *options])

    def check(self, file: Path, params: Params) -> Sample:
        outcome = self.rehearse("check", file, params, ["--json"])
        expect("the verdict of `check`", outcome.json()["verdict"], "proved")
        return outcome.sample()

    def sim(self, file: Path, params: Params, makespan: int) -> Sample:
        outcome = self.rehearse("sim", file, params, ["--json"])
        expect("the makespan of `sim`", outcome.json()["makespan"], makespan)
        return outcome.sample()

    def run(self, file: Path, params: Params, options: Words = ()) -> Sample:
        """The time of one step, without start-up or the checks that follow the run."""
        outcome = self.rehearse("run", file, params, ["--json", *options])
        report = outcome.json()
        expect("the verdict of `run`", report["verdict"], "passed")
        if "seconds" not in report:
            raise Failure(f"{self.program} does not report the `seconds` of a run")
        return outcome.sample(report["seconds"] / params.get("STEPS", 1))

    def build(self, target: str, path: str) -> Path:
        """Configures again first, since a peer may have been installed since the last time."""
        if not (self.build_folder / "CMakeCache.txt").exists():
            raise Missing(f"{self.build_folder} is not a build folder; run scripts/build")
        execute(["cmake", self.build_folder])
        execute(["cmake", "--build", self.build_folder, "--target", target], limit=3600)
        return self.build_folder / path / target


def python_with_torch() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for python in (cache / "rehearse-torch/bin/python", Path(sys.executable)):
        try:
            execute([python, "-c", "import importlib.util as u; assert u.find_spec('torch')"])
        except Failure:
            continue
        return python
    raise Missing("PyTorch is missing; run scripts/install-torch")
