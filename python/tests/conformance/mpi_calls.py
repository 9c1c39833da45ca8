"""A script's calls on real MPI, each as the MPI function of the same meaning."""

from pathlib import Path
from typing import Any

from mpi4py import MPI  # type: ignore[import-not-found, unused-ignore]

SENDS = {None: "Send", "synchronous": "Ssend", "buffered": "Bsend"}


def message(x: Any) -> Any:
    if x.flags.contiguous:
        return x
    vector = MPI.FLOAT.Create_hvector(x.size, 1, x.strides[0]).Commit()
    return [MPI.memory.fromaddress(x.ctypes.data, vector.extent), 1, vector]


class Library:
    def __init__(self, rank: int, groups: dict[str, list[int]], _folder: Path) -> None:
        self._rank = rank
        self._members = groups
        world = MPI.COMM_WORLD
        self._groups = {name: world.Create(world.group.Incl(ranks)) for name, ranks in groups.items()}
        self._started: list[tuple[Any, object]] = []
        MPI.Attach_buffer(MPI.Alloc_mem(2**22))
        self.end_program()

    def end_program(self) -> None:
        """Also ends the calls that nobody waited for, which would otherwise run on into the next program."""
        MPI.COMM_WORLD.Barrier()
        MPI.Request.Waitall([request for request, _ in self._started])
        self._started.clear()

    def close(self) -> None:
        MPI.Finalize()

    def send(self, x: Any, dst: int, group: str, tag: int = 0, mode: str | None = None) -> None:
        self._call(SENDS[mode], group, False, message(x), self._place(dst, group), tag)

    def recv(self, x: Any, src: int, group: str, tag: int = 0) -> None:
        self._call("Recv", group, False, message(x), self._place(src, group), tag)

    def isend(self, x: Any, dst: int, group: str, tag: int = 0, mode: str | None = None) -> Any:
        return self._call(SENDS[mode], group, True, message(x), self._place(dst, group), tag, keep=x)

    def irecv(self, x: Any, src: int, group: str, tag: int = 0) -> Any:
        return self._call("Recv", group, True, message(x), self._place(src, group), tag, keep=x)

    def barrier(self, group: str, async_op: bool) -> Any:
        return self._call("Barrier", group, async_op)

    def all_reduce(self, x: Any, group: str, async_op: bool) -> Any:
        return self._call("Allreduce", group, async_op, MPI.IN_PLACE, x)

    def broadcast(self, x: Any, root: int, group: str, async_op: bool) -> Any:
        return self._call("Bcast", group, async_op, x, self._place(root, group))

    def reduce(self, x: Any, root: int, group: str, async_op: bool) -> Any:
        buffers = (MPI.IN_PLACE, x) if root == self._rank else (x, None)
        return self._call("Reduce", group, async_op, *buffers, MPI.SUM, self._place(root, group))

    def all_gather(self, out: Any, x: Any, group: str, async_op: bool) -> Any:
        return self._call("Allgather", group, async_op, x, out)

    def reduce_scatter(self, out: Any, x: Any, group: str, async_op: bool) -> Any:
        return self._call("Reduce_scatter_block", group, async_op, x, out)

    def all_to_all(
        self, out: Any, x: Any, group: str, async_op: bool, splits: Any = None, out_splits: Any = None
    ) -> Any:
        if splits is None:
            return self._call("Alltoall", group, async_op, x, out)
        return self._call("Alltoallv", group, async_op, [x, splits], [out, out_splits])

    def gather(self, out: Any, x: Any, root: int, group: str, async_op: bool) -> Any:
        return self._call("Gather", group, async_op, x, out, self._place(root, group))

    def scatter(self, out: Any, x: Any, root: int, group: str, async_op: bool) -> Any:
        return self._call("Scatter", group, async_op, x, out, self._place(root, group))

    def _place(self, rank: int, group: str) -> int:
        return self._members[group].index(rank)

    def _call(self, name: str, group: str, is_async: bool, *arguments: Any, keep: object = None) -> Any:
        if not is_async:
            return getattr(self._groups[group], name)(*arguments)
        request = getattr(self._groups[group], "I" + name.lower())(*arguments)
        self._started.append((request, (arguments, keep)))  # MPI does not keep the arrays alive.
        return Handle(request)


class Handle:
    def __init__(self, request: Any) -> None:
        self.wait = request.Wait
