"""Runs the scripts of `scripts/device`, each of which makes many checks in one process on the virtual GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).parent / "scripts" / "device"


def passed_by(program: str, folder: Path, script: str, *arguments: str, **variables: str) -> Any:
    """Returns the script's report, once it is known to name no failure."""
    libraries = Path(program).resolve().parent
    environment = {
        **os.environ,
        **variables,
        "LD_PRELOAD": str(libraries / "rehearse_gpu.so"),
        "REHEARSE_GPU_LIBRARIES": str(libraries),
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "OMP_NUM_THREADS": "1",
    }
    command = [sys.executable, str(SCRIPTS / script), *arguments]
    outcome = subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, timeout=600, check=True
    )
    report = json.loads(outcome.stdout)
    assert not report["failures"], "\n".join(f"{name}: {why}" for name, why in report["failures"].items())
    assert report["ran"] > 0
    return report
