"""Sets the peak that `sim` plans for the gallery's Llama 3 8B beside what PyTorch allocates for the same job.

python bench/planned_memory.py [PROGRAM]    needs PyTorch in python3; fails if they differ by over 15%
"""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def peak_gib(program: str, *arguments: str) -> float:
    command, *rest = arguments
    done = subprocess.run(
        [program, command, "--json", *rest],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        check=True,
    )
    return float(max(rank["peak_bytes"] for rank in json.loads(done.stdout)["ranks"])) / 2**30


def main() -> int:
    program = str(Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else ROOT / "build/rehearse")
    print("| layers | `sim` | PyTorch | ratio |\n|---|--:|--:|--:|")
    ratios = []
    for recomputed, row in enumerate(["kept", "recomputed"]):
        planned = peak_gib(
            program,
            "sim",
            "scenarios/models/llama3_8b.yaml",
            "--set",
            f"recomputed={recomputed}",
        )
        real = peak_gib(
            program,
            "capture",
            "-n",
            "8",
            "--shapes-only",
            "bench/peers/torch_llama.py",
            str(recomputed),
        )
        ratios.append(planned / real)
        print(
            f"| {row} | {planned:.1f} GiB | {real:.1f} GiB | {ratios[-1]:.2f} |",
            flush=True,
        )
    return int(any(abs(ratio - 1) > 0.15 for ratio in ratios))


if __name__ == "__main__":
    sys.exit(main())
