from pathlib import Path

from device_scripts import passed_by


def test_graphs_compiled_functions_and_triton_kernels(program: str, tmp_path: Path) -> None:
    passed_by(program, tmp_path, "checks_of_compiled.py")
