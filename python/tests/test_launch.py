"""The ways in which `capture` starts a job, and what the virtual GPU does besides operators."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parent / "scripts" / "launch"


def run(program, *words, **variables):
    command = [program, "capture", "--json", "--python", sys.executable, *words]
    environment = os.environ | variables
    return subprocess.run(
        command, cwd=SCRIPTS, env=environment, capture_output=True, text=True, timeout=300, check=False
    )


def only_finding(outcome, kind, script):
    (finding,) = json.loads(outcome.stdout)["findings"]
    lines = (SCRIPTS / script).read_text().splitlines()
    marks = {number for number, line in enumerate(lines, 1) if line.endswith("# <- here")}
    assert (finding["kind"], {place["line"] for place in finding["locations"]}) == (kind, marks)
    return finding


@pytest.mark.usefixtures("two_hash_seeds")
def test_a_module_runs_on_two_nodes(program):
    only_finding(run(program, "-n", "4", "--nodes", "2", "-m", "trainer.main"), "mismatch", "trainer/main.py")


@pytest.mark.parametrize(
    ("words", "cause"),
    [("-n 1 -m trainer.absent", "no module named `trainer.absent`"), ("-n 3 --nodes 2 spawns.py", "divide")],
)
def test_a_bad_command_is_refused(program, words, cause):
    outcome = run(program, *words.split())
    assert outcome.returncode == 2
    assert cause in outcome.stdout + outcome.stderr


@pytest.mark.parametrize(("ranks", "method"), [("1", "spawn"), ("3", "fork")])
def test_a_script_can_start_its_own_ranks(program, ranks, method):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    outcome = run(program, "-n", ranks, "--timeout", "250", "spawns.py", str(port), method)
    assert only_finding(outcome, "race", "spawns.py")["culprits"] == [0, 1, 2]
    assert outcome.stderr.count("the parent went on") == 1
    assert any("a wait of multiprocessing" in note for note in json.loads(outcome.stdout)["notes"])


def test_the_peak_is_the_allocators_and_a_full_gpu_is_a_finding(program):
    report = json.loads(run(program, "--shapes-only", "fills_the_gpu.py").stdout)
    assert (report["verdict"], [rank["peak_bytes"] for rank in report["ranks"]]) == ("proved", [32 << 30] * 2)
    outcome = run(program, "--shapes-only", "--gpu-memory", "30GiB", "fills_the_gpu.py")
    assert "24.00 GiB" in json.dumps(only_finding(outcome, "memory", "fills_the_gpu.py"))


@pytest.mark.usefixtures("two_hash_seeds")
def test_graphs_and_polls_are_proved_and_recorded_alike_each_time(program, tmp_path):
    for name in ("first.calls", "second.calls"):
        outcome = run(program, "--out", tmp_path / name, "device_features.py")
        assert json.loads(outcome.stdout)["verdict"] == "proved", outcome.stderr
    assert (tmp_path / "first.calls").read_bytes() == (tmp_path / "second.calls").read_bytes()


@pytest.mark.usefixtures("two_hash_seeds")
def test_ranks_iterate_sets_in_different_orders(program):
    only_finding(run(program, "iterates_a_set.py"), "mismatch", "iterates_a_set.py")


def test_what_the_virtual_gpu_lacks_is_named_and_is_no_finding(program):
    report = json.loads(run(program, "-n", "1", "uses_cublas.py").stdout)
    assert (report["verdict"], report["findings"]) == ("inconclusive", [])
    assert any("cublas" in note and "uses_cublas.py:6" in note for note in report["notes"])


def test_a_cuda_job_under_a_pytorch_without_cuda_is_refused(program, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nif 'rehearse_torch._fork_server' in sys.orig_argv:\n"
        "    import torch\n    torch.version.cuda = None\n"
    )
    outcome = run(program, "-n", "1", "fills_the_gpu.py", PYTHONPATH=str(tmp_path))
    assert outcome.returncode == 4
    assert "pip install" in outcome.stdout + outcome.stderr
