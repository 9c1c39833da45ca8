"""`run` beside torch.distributed.pipelining, on the training of an MLP."""

import math
import struct
from pathlib import Path

from .bench import PEERS, WORKLOADS, Bench, python_with_torch
from .process import Failure, Sample, execute
from .row import Row, Side, faster

WIDTH, BATCH, MICROBATCHES = 256, 256, 8
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def read_scalar(npy_file: Path) -> float:
    return float(struct.unpack("<f", npy_file.read_bytes()[-4:])[0])


def prepare(bench: Bench, steps: int) -> tuple[Side, Side]:
    script = [python_with_torch(), PEERS / "torch_mlp.py"]
    inputs, outputs = bench.scratch / "mlp-inputs", bench.scratch / "mlp-outputs"
    inputs.mkdir()
    execute([*script, "write", inputs, WIDTH, BATCH])
    options = [f"--out={outputs}", *(f"--feed={file.stem}={file}" for file in inputs.iterdir())]
    params = {"WIDTH": WIDTH, "BATCH": BATCH, "M": MICROBATCHES, "STEPS": steps}

    def theirs() -> Sample:
        outcome = execute([*script, "train", inputs, MICROBATCHES, steps], ONE_THREAD)
        report = outcome.json()
        # Our side has just run, from the same weights.
        our_loss = read_scalar(outputs / f"loss.rank1.step{steps - 1}.npy")
        if not math.isclose(report["loss"], our_loss, rel_tol=1e-3):
            raise Failure(f"the last loss is {our_loss} from `run` and {report['loss']} from PyTorch")
        return outcome.sample(report["step_seconds"])

    return lambda: bench.run(WORKLOADS / "mlp.yaml", params, options), theirs


def rows(bench: Bench) -> list[Row]:
    steps = 10 if bench.is_quick else 100
    what = "`run`, a training step of an MLP"
    return [Row("run-mlp", what, "PyTorch on gloo", lambda: prepare(bench, steps), [faster(1)])]
