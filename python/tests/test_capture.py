"""Records real scripts on two ranks. A faulty one marks the lines at which it must be reported."""

import json
import signal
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


def marks_in(script: str) -> set[tuple[str, int]]:
    lines = (SCRIPTS / script).read_text().splitlines()
    return {(script, number) for number, line in enumerate(lines, 1) if line.endswith("# <- here")}


def places_in(*findings: Any) -> set[tuple[str, int]]:
    return {(place["file"], place["line"]) for finding in findings for place in finding["locations"]}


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
        ("on_a_thread.py --swap", "hang", [0, 1], "other threads made calls"),
        ("changed_before_wait.py", "race", [0, 1], "`gradient`"),
        ("raises.py", "hang", [1], "rank 1 raised `ValueError: no data` at raises.py:7"),
    ],
)
def test_a_bug_is_reported_at_its_lines(
    program: str, tmp_path: Path, command: str, kind: str, culprits: list[int], words: str
) -> None:
    script, log = command.split()[0], tmp_path / "job.calls"
    report = capture(program, "--out", log, *command.split())
    (finding,) = report["findings"]
    assert (finding["kind"], finding["culprits"]) == (kind, culprits)
    assert places_in(finding) == marks_in(script)
    assert words in json.dumps(report)
    assert report_of(program, "check", log, "--json")["findings"][0]["locations"] == finding["locations"]


def test_a_rank_that_is_only_slow_is_no_hang(program: str) -> None:
    report = capture(program, "--timeout", "3", "sleeps.py")
    assert (report["verdict"], report["findings"]) == ("inconclusive", [])
    assert "had to be stopped at sleeps.py:" in report["notes"][-1]


def test_a_rank_that_is_killed_keeps_its_calls(program: str) -> None:
    report = capture(program, "killed.py")
    assert (report["verdict"], report["findings"], report["checked"]["tasks"]) == ("inconclusive", [], 2)
    assert report["notes"][-1] == "rank 1 died (Killed)"


def test_only_shared_bytes_race(program: str) -> None:
    script = "parts_of_a_tensor.py"
    findings = capture(program, script)["findings"]
    assert [finding["kind"] for finding in findings] == ["race"] * 2
    assert places_in(*findings) == marks_in(script)


def test_every_kind_of_early_use_is_a_race(program: str) -> None:
    script = "used_before_wait.py"
    findings = capture(program, script)["findings"]
    assert {finding["kind"] for finding in findings} == {"race"}
    calls = {(script, 11), (script, 30)}
    assert places_in(*findings) == marks_in(script) | calls


def test_calls_on_another_thread_are_never_proved(program: str, tmp_path: Path) -> None:
    recording = tmp_path / "recording.yaml"
    assert capture(program, "--out", recording, "on_a_thread.py")["verdict"] == "inconclusive"
    report = report_of(program, "check", recording, "--json")
    assert (report["verdict"], report["findings"]) == ("inconclusive", [])
    assert "other threads made calls, as at on_a_thread.py:13" in report["notes"][-1]


def test_everyday_habits_are_proved_and_files_are_whole(program: str, tmp_path: Path) -> None:
    report = capture(program, "everyday_habits.py", tmp_path)
    assert (report["verdict"], report["findings"]) == ("proved", [])
    assert [(tmp_path / f"log{rank}").read_text() for rank in (0, 1)] == ["ran and left"] * 2


def test_an_interrupted_script_is_checked_and_not_proved(program: str, tmp_path: Path) -> None:
    recording = tmp_path / "recording.yaml"
    command = [
        program,
        "capture",
        "--json",
        "--python",
        sys.executable,
        "--out",
        str(recording),
        "endless.py",
    ]
    # A shell has its background jobs ignore SIGINT, and the program would inherit that.
    command = ["env", "--default-signal=INT", *command]
    with subprocess.Popen(command, cwd=SCRIPTS, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        assert any(b"step" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate(timeout=300)[0])
    assert (process.returncode, report["verdict"], report["findings"]) == (3, "inconclusive", [])
    assert "all_reduce(" in recording.read_text()
    assert report_of(program, "check", recording, "--json")["verdict"] == "inconclusive"
