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
    outcome = subprocess.run(command, cwd=SCRIPTS, stdout=subprocess.PIPE, timeout=600, check=False)
    return json.loads(outcome.stdout)


def capture(program: str, *words: str | Path, ranks: int = 2) -> Any:
    return report_of(program, "capture", "-n", str(ranks), "--json", "--python", sys.executable, *words)


def marks_in(script: str, mark: str = "here") -> set[tuple[str, int]]:
    lines = (SCRIPTS / script).read_text().splitlines()
    return {(script, number) for number, line in enumerate(lines, 1) if line.endswith(f"# <- {mark}")}


def places_in(*findings: Any) -> set[tuple[str, int]]:
    return {(place["file"], place["line"]) for finding in findings for place in finding["locations"]}


def outcome_of(report: Any) -> tuple[str, list[Any]]:
    return report["verdict"], report["findings"]


@pytest.mark.usefixtures("two_hash_seeds")
@pytest.mark.parametrize("backend", ["nccl", "gloo"])
def test_the_usual_parallelisms_are_proved(program: str, tmp_path: Path, backend: str) -> None:
    recording = tmp_path / "recording.yaml"
    assert outcome_of(capture(program, "--out", recording, "parallelisms.py", backend)) == ("proved", [])
    calls = ["broadcast(", "all_reduce(", "all_gather(", "reduce_scatter(", "with batch(", "send(", "recv("]
    assert [call for call in calls if call not in recording.read_text()] == []


def test_direct_calls_are_proved_on_every_kind_of_group(program: str, tmp_path: Path) -> None:
    recording = tmp_path / "recording.yaml"
    assert outcome_of(capture(program, "--out", recording, "direct_calls.py")) == ("proved", [])
    calls = ['op="max"', " gather(", " scatter(", "splits=[3, 6]", "barrier(", "control"]
    assert [call for call in calls if call not in recording.read_text()] == []


def test_everyday_habits_are_proved_and_files_are_whole(program: str, tmp_path: Path) -> None:
    assert outcome_of(capture(program, "everyday_habits.py", tmp_path)) == ("proved", [])
    assert [(tmp_path / f"log{rank}").read_text() for rank in (0, 1)] == ["ran and left"] * 2
    assert [(tmp_path / f"stream{rank}").read_text() for rank in (0, 1)] == ["buffered"] * 2


@pytest.mark.parametrize(
    ("script", "kind", "words"),
    [
        ("skipped_batch.py", "hang", "rank 1 never makes"),
        ("unequal_sizes.py", "mismatch", "differ in count"),
        ("opposite_order.py", "hang", "wait for each other"),
        ("on_a_thread.py", "hang", "wait for each other"),
        ("gloo_handles.py", "hang", "a second wait"),
        ("stream_races.py", "race", "`gradient`"),
        ("used_before_wait.py", "race", "`tensor`"),
        ("raises.py", "crash", "ValueError: no data"),
    ],
)
def test_faults_are_reported_at_their_lines(
    program: str, tmp_path: Path, script: str, kind: str, words: str
) -> None:
    log = tmp_path / "job.calls"
    findings = capture(program, "--out", log, script)["findings"]
    assert {finding["kind"] for finding in findings} == {kind}
    assert places_in(*findings) == marks_in(script)
    assert words in json.dumps(findings)
    assert places_in(*report_of(program, "check", log, "--json")["findings"]) == marks_in(script)


def test_streams_and_threads_that_wait_are_proved(program: str) -> None:
    assert outcome_of(capture(program, "hand_overs.py")) == ("proved", [])


@pytest.mark.parametrize("how", ["lazy", "gloo"])
def test_groups_that_are_made_differently_hang_where_their_members_meet(program: str, how: str) -> None:
    findings = capture(program, "made_differently.py", how)["findings"]
    assert {finding["kind"] for finding in findings} == {"hang"}
    assert places_in(*findings) == marks_in("made_differently.py", how)


def test_a_job_on_gloo_can_be_checked_under_the_rules_of_nccl(program: str, tmp_path: Path) -> None:
    script, log = "receive_first.py", tmp_path / "job.calls"
    assert outcome_of(capture(program, "--out", log, script)) == ("proved", [])
    (finding,) = report_of(program, "check", log, "--backend", "nccl", "--json")["findings"]
    assert (finding["kind"], places_in(finding)) == ("hang", marks_in(script))


def test_what_cannot_be_recorded_is_named_at_its_line(program: str) -> None:
    report = capture(program, "gaps.py", ranks=3)
    assert outcome_of(report) == ("inconclusive", [])
    notes = " ".join(report["notes"])
    assert [mark for mark in marks_in("gaps.py") if "at {}:{},".format(*mark) not in notes] == []


def test_a_rank_that_is_only_slow_is_no_hang(program: str) -> None:
    assert outcome_of(capture(program, "--timeout", "3", "sleeps.py")) == ("inconclusive", [])


def test_a_slow_cpu_trips_no_time_out_of_nccls(program: str) -> None:
    assert outcome_of(capture(program, "impatient.py")) == ("proved", [])


def test_a_rank_that_is_killed_has_crashed_and_keeps_its_calls(program: str) -> None:
    (finding,) = capture(program, "killed.py")["findings"]
    assert (finding["kind"], finding["culprits"]) == ("crash", [1])
    assert "Segmentation fault" in json.dumps(finding)


def test_an_interrupted_script_is_checked_and_not_proved(program: str, tmp_path: Path) -> None:
    recording = tmp_path / "recording.yaml"
    # A shell has its background jobs ignore SIGINT, and the program would inherit that.
    command = ["env", "--default-signal=INT", program, "capture", "--json", "--python", sys.executable]
    command += ["--out", str(recording), "endless.py"]
    with subprocess.Popen(command, cwd=SCRIPTS, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        assert any(line.startswith(b"step") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate(timeout=600)[0])
    assert (process.returncode, *outcome_of(report)) == (3, "inconclusive", [])
    assert "all_reduce(" in recording.read_text()
    assert report_of(program, "check", recording, "--json")["verdict"] == "inconclusive"
