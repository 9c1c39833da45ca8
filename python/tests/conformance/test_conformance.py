"""Holds gloo's and MPI's rules against the real libraries: what `check` proves must end with right values.

REHEARSE_CONFORMANCE_SEEDS=1000 tries more programs.
"""

import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass
from itertools import zip_longest
from pathlib import Path

import pytest
from random_programs import PAST_THE_EAGER_LIMIT, RANKS, Program, random_program

SEEDS = range(int(os.environ.get("REHEARSE_CONFORMANCE_SEEDS", "400")))
PATIENCE_SECONDS = 120  # A program takes milliseconds, and only a hang spends this.
PYTHONS = {"gloo": sys.executable, "mpi": "/usr/bin/python3"}  # The latter has the system's mpi4py.
SETTINGS = {
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",  # Containers forbid the others.
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
}

SWAPPED_MESSAGES = Program(
    script="""\
a, b = feed("a", count=2), feed("b", count=2)
if rank == 0:
    send(a, 1, group="world")
    send(b, 1, group="world")
if rank == 1:
    recv(b, 0, group="world")
    recv(a, 0, group="world")
    fetch("a", a)""",
    reference='fetch("a", feed("a", count=2), ranks=[1])',
)
BOTH_SEND_FIRST = Program(
    script=f"""\
x = zeros({PAST_THE_EAGER_LIMIT})
if rank < 2:
    send(x, 1 - rank, group="world")
    recv(x, 1 - rank, group="world")""",
    reference="pass",
)


@dataclass
class Trial:
    scenario: Path
    program: Program
    is_proved: bool
    outcomes: tuple[str | None, ...] = ()  # For each rank, once played. `None` is a rank that had died.


@dataclass
class Trials:
    careful: list[Trial]
    careless: list[Trial]
    wrong: Trial
    hanging: Trial
    log: str


def checked(program: Program, library: str, scenario: Path, rehearse: str) -> Trial:
    scenario.write_text(program.scenario(library))
    options = ["--json", "--threads", "1", "--trace", str(scenario.with_name("last.trace"))]
    check = subprocess.run(
        [rehearse, "check", scenario, *options], capture_output=True, text=True, check=False
    )
    assert check.returncode in (0, 1), f"{scenario}: {check.stdout}{check.stderr}"
    return Trial(scenario, program, json.loads(check.stdout)["verdict"] == "proved")


def play(trials: list[Trial], hanging: Trial, library: str, folder: Path) -> str:
    """Starts the ranks only once, which is most of the cost. A hang ends them, so the known one is last."""
    programs = [asdict(trial.program) | {"patience_seconds": PATIENCE_SECONDS} for trial in trials]
    programs.append(asdict(hanging.program) | {"patience_seconds": 2})
    (folder / "programs.json").write_text(json.dumps(programs))
    outcomes = [folder / f"{rank}.outcomes" for rank in range(RANKS)]
    for path in outcomes:
        path.touch()
    mpirun = ["mpirun", "--timeout", "900", "--oversubscribe", "--bind-to", "none", "-n", str(RANKS)]
    launch = subprocess.run(
        [*mpirun, PYTHONS[library], "-B", Path(__file__).with_name("player.py"), library, folder],
        env=os.environ | SETTINGS,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    rows = zip_longest(*(path.read_text().split() for path in outcomes))
    for trial, row in zip([*trials, hanging], rows, strict=False):
        trial.outcomes = row
    return launch.stderr


@pytest.fixture(scope="module", params=PYTHONS)
def trials(request: pytest.FixtureRequest, program: str, tmp_path_factory: pytest.TempPathFactory) -> Trials:
    library = request.param
    folder = tmp_path_factory.mktemp(library)

    def trial(name: object, written: Program) -> Trial:
        return checked(written, library, folder / f"{name}.yaml", program)

    careful = [trial(seed, random_program(library, seed, is_careful=True)) for seed in SEEDS[::4]]
    careless = [trial(seed, random_program(library, seed, is_careful=False)) for seed in SEEDS if seed % 4]
    wrong, hanging = trial("wrong", SWAPPED_MESSAGES), trial("hanging", BOTH_SEND_FIRST)
    proved = [each for each in careful + careless if each.is_proved]
    return Trials(careful, careless, wrong, hanging, play([*proved, wrong], hanging, library, folder))


def test_what_is_proved_ends_with_the_right_values(trials: Trials) -> None:
    for trial in trials.careful + trials.careless:
        if trial.is_proved:
            assert trial.outcomes == ("right",) * RANKS, f"{trial.scenario}\n{trials.log}"


def test_careful_programs_raise_no_alarm(trials: Trials) -> None:
    assert [trial.scenario for trial in trials.careful if not trial.is_proved] == []


def test_careless_programs_fall_on_both_sides(trials: Trials) -> None:
    assert 0.25 < sum(trial.is_proved for trial in trials.careless) / len(trials.careless) < 0.75


def test_the_player_sees_wrong_values(trials: Trials) -> None:
    assert not trials.wrong.is_proved
    assert trials.wrong.outcomes == ("right", "wrong", "right")


def test_the_player_sees_a_hang(trials: Trials) -> None:
    assert not trials.hanging.is_proved
    assert "hangs" in trials.hanging.outcomes
