"""`run` beside 1F1B written by hand in MPI."""

import os
import shutil

from .bench import WORKLOADS, Bench
from .process import Missing, Sample, execute, expect
from .row import Row, Side, Target, within


def settings() -> dict[str, str]:
    """Those of `rehearse run`, except that each rank keeps a core of its own. The user's come first."""
    defaults = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_mpi_yield_when_idle": "0" if len(os.sched_getaffinity(0)) >= 2 else "1",
        "OMPI_MCA_ras": "^slurm",
        "OMPI_MCA_plm": "isolated",
        "OMPI_MCA_oob_tcp_if_include": "lo",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
        "HWLOC_COMPONENTS": "-gl,-opencl",
    }
    return {name: os.environ.get(name, value) for name, value in defaults.items()}


def peer(bench: Bench, microbatches: int, steps: int, kernel_seconds: float) -> Side:
    if not shutil.which("mpirun"):
        raise Missing("MPI is missing; run scripts/install")
    program = bench.build("mpi_peer", "bench/peers")

    def run() -> Sample:
        outcome = execute(["mpirun", "-n", 2, program, microbatches, steps, kernel_seconds], settings())
        report = outcome.json()
        expect("the number of right gradients by hand", report["right_gradients"], microbatches * steps)
        return Sample(report["seconds"] / steps, outcome.peak_mib, is_disturbed=report["cpu_share"] < 0.95)

    return run


def rows(bench: Bench) -> list[Row]:
    def row(name: str, microbatches: int, steps: int, microseconds: int, target: Target) -> Row:
        file = WORKLOADS / ("two_ranks.yaml" if steps == 1 else "two_ranks_steps.yaml")
        params = {"M": microbatches} if steps == 1 else {"M": microbatches, "STEPS": steps}
        seconds = microseconds / 1e6

        def prepare() -> tuple[Side, Side]:
            theirs = peer(bench, microbatches, steps, seconds)
            return lambda: bench.run(file, params, ["--time-unit", seconds]), theirs

        kernels = f"{microseconds} µs kernels" if microseconds else "empty kernels"
        form = "a rank program" if steps == 1 else "a repeating step"
        what = f"`run`, {kernels}, {form} of {microbatches:,} micro-batches"
        return Row(name, what, "MPI by hand", prepare, [target])

    steps = 20 if bench.is_quick else 400
    return [
        row("run-empty-program", 64 * steps, 1, 0, within("2 times", 2)),
        row("run-empty-steps", 64, 5 * steps, 0, within("2 times", 2)),
        row("run-busy-program", 16 * steps, 1, 20, within("5%", 1.05)),
        row("run-busy-steps", 64, steps // 4, 20, within("5%", 1.05)),
    ]
