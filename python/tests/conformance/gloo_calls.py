"""A script's calls on real gloo. Nothing here keeps a handle, so one that the script drops is gone."""

from pathlib import Path
from typing import Any

import torch.distributed as dist
from torch import from_numpy


class Library:
    def __init__(self, rank: int, groups: dict[str, list[int]], folder: Path) -> None:
        store = (folder / "store").as_uri()
        dist.init_process_group("gloo", init_method=store, rank=rank, world_size=len(groups["world"]))
        self._members = groups
        self._groups: dict[str, Any] = {
            name: dist.new_group(ranks, sort_ranks=False) for name, ranks in groups.items()
        }
        self.end_program()

    def end_program(self) -> None:
        dist.barrier()

    def close(self) -> None:
        dist.destroy_process_group()

    def send(self, x: Any, dst: int, group: str, tag: int = 0) -> None:
        dist.send(from_numpy(x), dst, self._groups[group], tag)

    def recv(self, x: Any, src: int, group: str, tag: int = 0) -> None:
        dist.recv(from_numpy(x), src, self._groups[group], tag)

    def isend(self, x: Any, dst: int, group: str, tag: int = 0) -> Any:
        return dist.isend(from_numpy(x), dst, self._groups[group], tag)

    def irecv(self, x: Any, src: int, group: str, tag: int = 0) -> Any:
        return dist.irecv(from_numpy(x), src, self._groups[group], tag)

    def barrier(self, group: str, async_op: bool) -> Any:
        return dist.barrier(self._groups[group], async_op)

    def all_reduce(self, x: Any, group: str, async_op: bool) -> Any:
        return dist.all_reduce(from_numpy(x), group=self._groups[group], async_op=async_op)

    def broadcast(self, x: Any, root: int, group: str, async_op: bool) -> Any:
        return dist.broadcast(from_numpy(x), root, self._groups[group], async_op)

    def reduce(self, x: Any, root: int, group: str, async_op: bool) -> Any:
        return dist.reduce(from_numpy(x), root, group=self._groups[group], async_op=async_op)

    def all_gather(self, out: Any, x: Any, group: str, async_op: bool) -> Any:
        return dist.all_gather(self._parts(out, group), from_numpy(x), self._groups[group], async_op)

    def reduce_scatter(self, out: Any, x: Any, group: str, async_op: bool) -> Any:
        parts = self._parts(x, group)
        return dist.reduce_scatter(from_numpy(out), parts, group=self._groups[group], async_op=async_op)

    def all_to_all(
        self, out: Any, x: Any, group: str, async_op: bool, splits: Any = None, out_splits: Any = None
    ) -> Any:
        tensors = from_numpy(out), from_numpy(x)
        return dist.all_to_all_single(*tensors, out_splits, splits, self._groups[group], async_op)

    def gather(self, out: Any, x: Any, root: int, group: str, async_op: bool) -> Any:
        return dist.gather(from_numpy(x), self._parts(out, group), root, self._groups[group], async_op)

    def scatter(self, out: Any, x: Any, root: int, group: str, async_op: bool) -> Any:
        return dist.scatter(from_numpy(out), self._parts(x, group), root, self._groups[group], async_op)

    def _parts(self, whole: Any, group: str) -> Any:
        return None if whole is None else list(from_numpy(whole).tensor_split(len(self._members[group])))
