#!/usr/bin/env python3
"""Checks a seeded draw of GraphNet samples from their shapes, and prints why any is not proved."""

import argparse
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path


def is_proved(program: str, sample: str) -> bool:
    command = [program, "check", sample, "--max-tensor-bytes", "1"]
    checked = subprocess.run(command, capture_output=True, text=True, check=False)
    if checked.returncode == 0 and "verdict: proved" in checked.stdout:
        return True
    cause = (checked.stderr + checked.stdout).partition("\n")[0]
    print(f"{sample}\tstatus {checked.returncode}\t{cause}", flush=True)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the `rehearse` to try")
    parser.add_argument("folder", type=Path, help="it holds the samples at any depth")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    samples = sorted(str(path.parent) for path in options.folder.rglob("model.py"))
    draw = random.Random(options.seed).sample(samples, min(options.count, len(samples)))
    with ThreadPoolExecutor(options.jobs) as pool:
        proved = sum(pool.map(partial(is_proved, options.program), draw))
    print(f"{proved} of {len(draw)} are proved, drawn from {len(samples)} with seed {options.seed}")
    return 0 if draw else 1


if __name__ == "__main__":
    sys.exit(main())
