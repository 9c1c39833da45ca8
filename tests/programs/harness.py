"""Compiles the programs in this folder, and runs `rehearse` on them.

    REHEARSE=build/rehearse python3 -m unittest discover -s tests/programs -p test_launch.py

REHEARSE_TEST_MPI names the folder of another MPI's `mpicc` and `mpiexec`.
"""

import atexit
import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
REHEARSE = Path(os.environ.get("REHEARSE", HERE.parents[1] / "build/rehearse")).resolve()
SCRATCH = Path(tempfile.mkdtemp(prefix="programs-"))
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)

_WRAPPERS = {".c": "mpicc", ".cpp": "mpicxx", ".f90": "mpif90"}
_SECONDS = 120

# For the user's own launcher.
ON_THIS_MACHINE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "PRTE_MCA_prte_if_include": "",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
    "FI_TCP_IFACE": "lo",
    "HWLOC_COMPONENTS": "-gl,-opencl,-pci,-linuxio",
}

Word = str | int | Path
Json = dict[str, Any]


def mpi_tool(name: str) -> str:
    return str(Path(os.environ.get("REHEARSE_TEST_MPI", ""), name))


@functools.cache
def build(source: str, *flags: str, compiler: str | None = None) -> Path:
    """Compiles a file of this folder with debug information, once for each set of flags."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH))
    program = folder / Path(source).stem
    compiler = compiler or mpi_tool(_WRAPPERS[Path(source).suffix])
    subprocess.run([compiler, "-g", HERE / source, "-o", program, *flags], check=True, cwd=folder)
    return program


def run(*words: Word, stdin: str = "", env: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    """At the time limit the command gets SIGTERM, so that it takes its ranks with it."""
    command = ["timeout", "--kill-after=10", str(_SECONDS), *map(str, words)]
    variables = os.environ | (env or {})
    done = subprocess.run(
        command, input=stdin, env=variables, cwd=SCRATCH, capture_output=True, text=True, check=False
    )
    assert done.returncode != 124, f"{command} did not end:\n{done.stderr}"
    return done


def result_of(done: subprocess.CompletedProcess[str]) -> Json:
    """The JSON that was printed, with the exit status as `status` and standard error as `stderr`."""
    assert done.stdout.startswith("{"), (
        f"exit status {done.returncode} and no JSON:\n{done.stdout}{done.stderr}"
    )
    return {**json.loads(done.stdout), "status": done.returncode, "stderr": done.stderr}


def rehearse(command: str, *words: Word, stdin: str = "", env: dict[str, str] | None = None) -> Json:
    return result_of(run(REHEARSE, command, "--json", *words, stdin=stdin, env=env))


def capture(ranks: int, *words: Word, stdin: str = "", env: dict[str, str] | None = None) -> Json:
    """`words` are any flags, then the program and its arguments."""
    return rehearse("capture", "-n", ranks, *words, stdin=stdin, env=env)


def line_of(source: str, mark: str) -> int:
    """The number of the one line that holds `mark`, which is usually in a comment."""
    lines = (HERE / source).read_text("utf-8").splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if mark in line)
    return number
