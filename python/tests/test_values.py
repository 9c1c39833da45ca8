"""The values of real scripts: replicas, swapped calls, and the run on one rank."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parent / "scripts" / "values"


def run(*command):
    return subprocess.run(command, cwd=SCRIPTS, capture_output=True, text=True, timeout=900, check=False)


def capture(program, *words):
    outcome = run(program, "capture", "--json", "--python", sys.executable, *words)
    return json.loads(outcome.stdout), outcome.stderr


def marks_of(finding, script):
    lines = (SCRIPTS / script).read_text().splitlines()
    return {lines[place["line"] - 1].partition("# <- ")[2] for place in finding["locations"]}


@pytest.mark.usefixtures("two_hash_seeds")
def test_right_jobs_match_one_rank(program):
    report, printed = capture(program, "-n", "4", "--eager", "right.py")
    assert (report["verdict"], report["findings"]) == ("proved", []), (report["notes"], printed)
    values = report["checked"]["values"]
    assert (values["referenced"], values["reference_steps"]) == (6 * 4 + 1 + 9 + 2, 2)
    assert values["replicated"] >= 6 * 4
    assert report["checked"]["properties"]["wrong_value"] == "sampled"
    assert printed.count("the script has ended") == 4


def test_parting_replicas_and_swapped_calls_are_named(program):
    report, printed = capture(program, "wrong.py")
    told = {mark: found["message"] for found in report["findings"] for mark in marks_of(found, "wrong.py")}
    expected = {
        "copies": "after step 3, the copies of `0.weight` differ",
        "order": "one of the tensors made",
        "entry": "`metrics['loss']` pairs with `metrics['accuracy']`",
        "gradient": "the gradient of `0.weight` pairs with the gradient of `1.weight`",
        "micro-batch": "stage 0's output for micro-batch 0 pairs with stage 0's output for micro-batch 1",
    }
    assert told.keys() == expected.keys(), printed
    assert [mark for mark, words in expected.items() if words not in told[mark]] == [], told


def test_a_sum_is_told_from_a_mean_and_the_log_keeps_that(program, tmp_path):
    log = tmp_path / "job.calls"
    report, _ = capture(program, "--eager-args", "'a mean'", "--out", log, "data_parallel.py", "sum")
    (finding,) = report["findings"]
    assert marks_of(finding, "data_parallel.py") == {"here"}
    assert finding["message"].endswith("2 times the reference on 2 ranks: summed where it should be averaged")
    assert "5 of the 5 gradients" in str(finding)
    assert json.loads(run(program, "check", "--json", log).stdout)["findings"] == [finding]


def test_dropout_is_no_finding_and_no_proof(program):
    report, _ = capture(program, "--eager", "data_parallel.py", "dropout")
    assert (report["verdict"], report["findings"]) == ("inconclusive", [])
    assert any("random numbers" in note for note in report["notes"])


def test_a_reference_that_fails_proves_nothing(program):
    report, printed = capture(program, "--eager", "data_parallel.py", "two ranks only")
    assert (report["verdict"], report["findings"]) == ("inconclusive", [])
    assert "this needs two ranks" in printed


def test_fetch_does_nothing_outside_capture():
    code = "import sys, rehearse_torch; rehearse_torch.fetch('x', None); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)
