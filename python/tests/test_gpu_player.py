"""The player that scripts/gpu-check runs on NCCL, here on gloo."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SYSTEM_PYTHON = shutil.which("python3", path="/usr/bin") or "python3"  # scripts/install gives it PyYAML.


def test_tells_a_hang_from_an_end_and_fails_on_a_false_proof(program: str, tmp_path: Path) -> None:
    names = ["exchange", "exchange_fixed"]
    scenarios = [str(ROOT / "scenarios" / "programs" / f"{name}.yaml") for name in names]

    def play(checker: str, files: list[str]) -> subprocess.CompletedProcess[str]:
        options = ["--library", "gloo", "--python", sys.executable, "--hang-seconds", "5"]
        command = [SYSTEM_PYTHON, str(ROOT / "bench" / "gpu" / "first_use.py"), checker, *files, *options]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)

    honest = play(program, scenarios)
    assert [" ".join(line.split()) for line in honest.stdout.splitlines()] == [
        "exchange check: hang gloo: hangs",
        "exchange_fixed check: proved gloo: finishes",
    ]
    assert honest.returncode == 0

    liar = tmp_path / "proves_anything"
    liar.write_text("""#!/bin/sh\necho '{"verdict": "proved"}'\n""")
    liar.chmod(0o700)
    fooled = play(str(liar), scenarios[:1])
    assert "WRONG" in fooled.stdout
    assert fooled.returncode == 1
