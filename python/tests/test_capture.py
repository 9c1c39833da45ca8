"""Records real scripts on two ranks. A faulty one marks the lines at which it must be reported."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

SCRIPTS = Path(__file__).parent / "scripts"


def report_of(*command: str | Path) -> Any:
    outcome = subprocess.run(command, cwd=SCRIPTS, stdout=subprocess.PIPE, timeout=300, check=False)
    return json.loads(outcome.stdout)


def capture(program: str, *words: str | Path) -> Any:
    return report_of(program, "capture", "-n", "2", "--json", "--python", sys.executable, *words)


@pytest.mark.parametrize(
    ("script", "calls"),
    [
        ("ddp.py", ["broadcast(", "all_reduce(", "synchronize("]),
        ("fsdp2.py", ["all_gather(", "reduce_scatter(", "all_reduce("]),
        ("tensor_parallel.py", ["scatter(", "all_gather(", "reduce_scatter(", "all_reduce("]),
        ("pipeline_1f1b.py", ["with batch(", "send(", "recv("]),
        ("direct_calls.py", ['op="max"', " gather(", " scatter(", "splits=[3, 6]", "barrier()"]),
    ],
)
def test_a_sound_script_is_proved(program: str, tmp_path: Path, script: str, calls: list[str]) -> None:
    recording = tmp_path / "recording.yaml"
    report = capture(program, "--out", recording, script)
    assert (report["verdict"], report["findings"]) == ("proved", [])
    assert [call for call in calls if call not in recording.read_text()] == []
    assert report_of(program, "check", recording, "--json")["checked"] == report["checked"]


@pytest.mark.parametrize(
    ("command", "kind", "culprits", "words"),
    [
        ("ddp.py --skip", "hang", [1], "rank 1 never makes"),
        ("unequal_sizes.py", "mismatch", [0, 1], "differ in count"),
        ("opposite_order.py", "hang", [0, 1], "wait for each other"),
        ("receive_first.py", "hang", [0, 1], "`batch_isend_irecv`"),
        ("changed_before_wait.py", "race", [0, 1], "`gradient`"),
        ("raises.py", "hang", [1], "rank 1 raised `ValueError: no data` at raises.py:7"),
    ],
)
def test_a_bug_is_reported_at_its_lines(
    program: str, command: str, kind: str, culprits: list[int], words: str
) -> None:
    script = command.split()[0]
    lines = (SCRIPTS / script).read_text().splitlines()
    report = capture(program, *command.split())
    (finding,) = report["findings"]
    assert (finding["kind"], finding["culprits"]) == (kind, culprits)
    assert {(place["file"], place["line"]) for place in finding["locations"]} == {
        (script, number) for number, line in enumerate(lines, 1) if line.endswith("# <- here")
    }
    assert words in json.dumps(report)


def test_a_rank_that_is_only_slow_is_no_hang(program: str) -> None:
    report = capture(program, "--timeout", "3", "sleeps.py")
    assert (report["verdict"], report["findings"]) == ("inconclusive", [])
    assert "had to be stopped at sleeps.py:" in report["notes"][-1]
