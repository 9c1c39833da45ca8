"""The virtual GPU's operators. With REHEARSE_ALL_SAMPLES=1, every operator that PyTorch has samples for."""

import json
import os
import subprocess
import sys
from pathlib import Path

from device_scripts import SCRIPTS, passed_by


def test_what_operators_compute_and_log(program: str, tmp_path: Path) -> None:
    passed_by(program, tmp_path, "checks_of_operators.py")


def test_operators_equal_the_cpus_on_pytorchs_samples(program: str, tmp_path: Path) -> None:
    report = passed_by(
        program, tmp_path, "samples.py", "every" if os.environ.get("REHEARSE_ALL_SAMPLES") else "60"
    )
    print(report)
    assert report["samples"]["equal"] > 5 * report["ran"]


def test_shapes_only(program: str, tmp_path: Path) -> None:
    passed_by(program, tmp_path, "checks_of_shapes_only.py", REHEARSE_GPU_MOST_COMPUTED="1024")


def test_an_error_in_work_that_was_put_off_is_a_crash_at_its_line(program: str) -> None:
    script = SCRIPTS / "index_out_of_range.py"
    command = [program, "capture", "-n", "2", "--json", "--python", sys.executable, script.name]
    outcome = subprocess.run(command, cwd=SCRIPTS, stdout=subprocess.PIPE, timeout=300, check=False)
    (finding,) = json.loads(outcome.stdout)["findings"]
    assert (finding["kind"], finding["culprits"]) == ("crash", [0])
    assert script.read_text().splitlines()[finding["locations"][0]["line"] - 1].endswith("# <- here")
    assert "index 6 is out of bounds" in json.dumps(finding)
