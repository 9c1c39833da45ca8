"""Holds our table of the host's hidden waits against PyTorch's own CUDA code."""

from pathlib import Path

from device_scripts import passed_by


def test_the_host_waits_just_where_it_does_on_a_gpu(program: str, tmp_path: Path) -> None:
    report = passed_by(program, tmp_path, "hidden_waits.py")
    assert 40 < report["waiting"] < report["ran"] - 40
