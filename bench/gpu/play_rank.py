"""One rank of a scenario's program, played with PyTorch's own calls. first_use.py starts it.

Nothing is connected beforehand, as in a user's job. Only whether it ends matters, and not its values.
"""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

# A buffer of one element is played as 16 MiB, since NCCL buffers smaller messages.
ELEMENTS_PER_COUNT = 4 << 20
POOL_COUNTS = 32


class Batch:
    """`with batch():`. Its messages go out together when the block ends."""

    def __init__(self, player: "Player", async_op: bool) -> None:
        self.player = player
        self.async_op = async_op
        self.messages: list[dist.P2POp] = []
        self.works: list[dist.Work] = []

    def __enter__(self) -> "Batch":
        self.player.open_batch = self
        return self

    def __exit__(self, *_: object) -> None:
        self.player.open_batch = None
        self.works = dist.batch_isend_irecv(self.messages) if self.messages else []
        if not self.async_op:
            self.wait()

    def wait(self) -> None:
        while self.works:
            self.works.pop(0).wait()


class Player:
    """The functions of a rank program. One that is missing here raises NameError."""

    def __init__(self, job: dict[str, Any], rank: int, folder: Path) -> None:
        self.on_gpu = job["library"] == "nccl"
        device = (
            torch.device("cuda", rank % torch.cuda.device_count()) if self.on_gpu else torch.device("cpu")
        )
        if self.on_gpu:
            torch.cuda.set_device(device)
        # Allocating, or a kernel's first launch, can wait for NCCL too. So both are done before it starts.
        self.pool = torch.empty(POOL_COUNTS * ELEMENTS_PER_COUNT, device=device).zero_()
        self.streams: dict[str, Any] = {"main": torch.cuda.current_stream()} if self.on_gpu else {}
        self.open_batch: Batch | None = None
        dist.init_process_group(
            job["library"],
            init_method=(folder / "store").as_uri(),
            rank=rank,
            world_size=job["ranks"],
            device_id=device if self.on_gpu and job["backend"] == "nccl" else None,
        )
        self.groups: dict[str, Any] = {"world": dist.group.WORLD}
        self.groups |= {name: dist.new_group(members) for name, members in job["groups"].items()}

    def empty(self, count: int = 1, dtype: str = "f32") -> torch.Tensor:
        size = count * ELEMENTS_PER_COUNT
        buffer, self.pool = self.pool.narrow(0, 0, size), self.pool[size:]
        return buffer

    def kernel(self, *inputs: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
        if out is None:
            out = self.empty(len(inputs[0]) // ELEMENTS_PER_COUNT if inputs else 1)
        return out.zero_()

    def message(self, post: Any, waits: bool) -> Callable[..., Any]:
        def call(x: torch.Tensor, peer: int, group: str = "world") -> Any:
            if self.open_batch:
                self.open_batch.messages.append(dist.P2POp(post, x, peer, self.groups[group]))
                return self.open_batch
            work = post(x, peer, self.groups[group])
            return work.wait() if waits else work

        return call

    def collective(self, enter: Any) -> Callable[..., Any]:
        def call(*arguments: Any, group: str = "world", async_op: bool = False) -> Any:
            return enter(*arguments, group=self.groups[group], async_op=async_op)

        return call

    @contextlib.contextmanager
    def stream(self, name: str) -> Iterator[None]:
        if name not in self.streams:
            self.streams[name] = torch.cuda.Stream()
        with torch.cuda.stream(self.streams[name]):
            yield

    def synchronize(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def functions(self) -> dict[str, Any]:
        collectives = {
            "all_reduce": dist.all_reduce,
            "all_gather": dist.all_gather_into_tensor,
            "all_to_all": dist.all_to_all_single,
            "barrier": dist.barrier,
            "broadcast": dist.broadcast,
            "reduce": dist.reduce,
            "reduce_scatter": dist.reduce_scatter_tensor,
        }
        return {name: self.collective(enter) for name, enter in collectives.items()} | {
            "empty": self.empty,
            "zeros": self.empty,
            "feed": lambda name, *size, **named: self.empty(*size, **named),
            "compute": lambda name, *inputs, out=None, cost=1: self.kernel(*inputs, out=out),
            "add": self.kernel,
            "copy": self.kernel,
            "fetch": lambda name, x: self.kernel(out=x),
            "send": self.message(dist.isend, waits=True),
            "recv": self.message(dist.irecv, waits=True),
            "isend": self.message(dist.isend, waits=False),
            "irecv": self.message(dist.irecv, waits=False),
            "batch": lambda async_op=False: Batch(self, async_op),
            "stream": self.stream,
            "record": lambda: torch.cuda.current_stream().record_event(),
            "wait": lambda handle: handle.wait(),
            "synchronize": self.synchronize,
        }


def main(folder: Path, rank: int) -> None:
    job = json.loads((folder / "job.json").read_text())
    player = Player(job, rank, folder)
    (folder / f"ready{rank}").touch()
    exec(job["program"], player.functions() | job["params"] | {"rank": rank, "world": job["ranks"]})
    player.synchronize()
    (folder / f"finished{rank}").touch()
    # A rank that left would give the others an error in place of their hang. The driver ends it.
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
