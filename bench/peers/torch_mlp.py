"""workloads/mlp.yaml on torch.distributed.pipelining, over gloo, with one thread a rank.

python torch_mlp.py write FOLDER WIDTH BATCH           saves the inputs and weights as .npy files
python torch_mlp.py train FOLDER MICROBATCHES STEPS    prints the time of a step, and the last loss
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.pipelining import PipelineStage, Schedule1F1B


def write(folder: Path, width: int, batch: int) -> None:
    torch.manual_seed(0)
    for name in ("x", "target"):
        np.save(folder / f"{name}.npy", torch.randn(batch, width).numpy())
    for layer in range(4):
        np.save(folder / f"w{layer}.npy", (torch.randn(width, width) * (2 / width) ** 0.5).numpy())


def load(folder: Path, name: str) -> torch.Tensor:
    return torch.from_numpy(np.load(folder / f"{name}.npy"))


def linear(weight: torch.Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[0], weight.shape[1], bias=False)
    layer.weight = nn.Parameter(weight.T.contiguous())
    return layer


def train_stage(rank: int, store: Path, folder: Path, microbatches: int, steps: int) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=store.as_uri(), rank=rank, world_size=2)
    first, second = (linear(load(folder, f"w{2 * rank + layer}")) for layer in range(2))
    module = nn.Sequential(first, nn.ReLU(), second, *([nn.ReLU()] if rank == 0 else []))
    stage = PipelineStage(module, rank, 2, torch.device("cpu"))
    schedule = Schedule1F1B(stage, microbatches, loss_fn=nn.functional.mse_loss)
    optimizer = torch.optim.SGD(module.parameters(), lr=0.1)
    x, target = load(folder, "x"), load(folder, "target")

    def step() -> list[torch.Tensor]:
        losses: list[torch.Tensor] = []
        optimizer.zero_grad()
        if rank == 0:
            schedule.step(x)
        else:
            schedule.step(target=target, losses=losses, return_outputs=False)
        optimizer.step()
        return losses

    losses = step()  # The first exchanges shapes, so it is not timed.
    dist.barrier()
    start = time.perf_counter()
    for _ in range(steps - 1):
        losses = step()
    seconds = torch.tensor((time.perf_counter() - start) / (steps - 1))
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    if rank == 1:
        print(json.dumps({"step_seconds": seconds.item(), "loss": torch.stack(losses).mean().item()}))
    dist.destroy_process_group()


def train(folder: Path, microbatches: int, steps: int) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as scratch:
        arguments = (Path(scratch, "store"), folder, microbatches, steps)
        torch.multiprocessing.spawn(train_stage, arguments, nprocs=2)  # type: ignore[attr-defined, no-untyped-call]


if __name__ == "__main__":
    job = write if sys.argv[1] == "write" else train
    job(Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
