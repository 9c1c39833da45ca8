"""Logs the making of PyTorch's groups, and tells the virtual GPU which of them a communicator serves."""

import contextlib
import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch.distributed as dist
from torch.distributed import distributed_c10d

from rehearse_torch import _native
from rehearse_torch._host import _patience, _threads
from rehearse_torch._log import Kind, Log, encode, signed
from rehearse_torch._patching import Wrapper, around

_BACKENDS = {"nccl": 0, "gloo": 2}  # Their numbers in the log.


@dataclass
class Group:
    key: str
    title: str | None
    members: list[int]
    gloo_id: int = 0  # In the log.
    is_eager: bool | None = None  # Whether one NCCL communicator, made beforehand, serves all its calls.
    communicators: set[tuple[int, ...]] = field(
        default_factory=set
    )  # A lazy group's pairs, and `()` for all.


class Groups:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._by_name: dict[str, Group] = {}
        self._lives: Counter[tuple[str, tuple[int, ...]]] = Counter()  # Names begin anew with each world.
        self._kept: list[object] = []
        self.is_coalescing: set[str] = set()  # By their names.
        self._follow_making()

    def named(self, name: str) -> Group | None:
        return self._by_name.get(name)

    @contextlib.contextmanager
    def meeting(self, key: str, title: str | None, members: Sequence[int], backend: str) -> Iterator[int]:
        """The members wait for each other in PyTorch's store. Gives the log's id for them as a group."""
        texts = (self._log.text(key), self._log.text(title))
        group = self._log.write(Kind.GROUP, *texts, _BACKENDS[backend], _runs_of(members))
        if len(members) > 1:
            self._log.write(Kind.GROUP_MAKING, self._log.here(), group)
        with _patience.waiting_for_ranks():
            yield group

    def connecting(
        self, group: Group, pair: tuple[int, ...] = ()
    ) -> contextlib.AbstractContextManager[object]:
        """Around the making of an NCCL communicator, for the whole group or for two positions in it.

        The members first wait in the store for its id. If that never comes, NCCL sees nothing to log.
        """
        members = [group.members[position] for position in pair] or group.members
        group.communicators.add(pair)
        title = f"pair in {group.title or 'group'}" if pair else group.title
        _native.describe_group(self._log.text(title), members)
        return self.meeting(f"id of {group.key} {pair}", f"members of {title or 'group'}", members, "nccl")

    def _add(self, name: str, description: str | None, members: list[int]) -> Group:
        self._lives[name, tuple(members)] += 1
        title = {"default_pg": "world", "undefined": None, "": None}.get(description or "", description)
        self._by_name[name] = Group(f"{name}/{self._lives[name, tuple(members)]}", title, members)
        return self._by_name[name]

    @contextlib.contextmanager
    def _making(self, group: Group, backends: set[str]) -> Iterator[None]:
        if "gloo" not in backends:
            yield
            return
        with self.meeting(group.key, group.title, group.members, "gloo") as group.gloo_id, _named("gloo"):
            yield

    def _keep(self, made: Any, group: Group) -> None:
        """A rank that ends first must not close its connections, which would fail the others' calls."""
        if group.gloo_id and isinstance(made, dist.ProcessGroup):
            self._kept += [made._get_backend(device) for device in made._device_types]

    def _follow_making(self) -> None:
        signature = inspect.signature(distributed_c10d._new_process_group_helper)

        @around(distributed_c10d, "_new_process_group_helper")
        def make(real: Wrapper, *args: Any, **kwargs: Any) -> Any:
            given = signature.bind(*args, **kwargs).arguments
            ranks, tag = given["global_ranks_in_group"], given.get("pg_tag")
            exists = tag and distributed_c10d._find_pg_by_ranks_and_tag(tag, ranks)
            if not _threads.is_recorded() or exists or (ranks and dist.get_rank() not in ranks):
                return real(*args, **kwargs)
            members = list(ranks or range(given["group_size"]))
            group = self._add(given["group_name"], given.get("group_desc"), members)
            backends = set(dist.BackendConfig(given["backend"]).get_device_backend_map().values())
            with contextlib.ExitStack() as meetings:
                meetings.enter_context(self._making(group, set(backends)))
                if "nccl" in backends and given.get("device_id") is not None:
                    if ranks and distributed_c10d._get_default_group().bound_device_id:
                        _native.describe_group(self._log.text(group.title), members)  # It is split off.
                    else:
                        meetings.enter_context(self.connecting(group))
                made = real(*args, **kwargs)
            self._keep(made[0], group)
            return made

        @around(dist.ProcessGroup, "split_group")
        def split(
            real: Wrapper, parent: dist.ProcessGroup, ranks: list[int], *args: Any, **kwargs: Any
        ) -> Any:
            whole, name = self.named(parent.group_name), kwargs.get("group_name")
            if not (_threads.is_recorded() and whole and name and parent.rank() in ranks):
                return real(parent, ranks, *args, **kwargs)
            group = self._add(name, kwargs.get("group_desc"), [whole.members[rank] for rank in ranks])
            _native.describe_group(self._log.text(group.title), group.members)
            devices = kwargs.get("device_types") or parent._device_types
            with self._making(group, {parent._get_backend(device).name() for device in devices}):
                made = real(parent, ranks, *args, **kwargs)
            self._keep(made, group)
            return made

        @around(dist.ProcessGroup, "_start_coalescing")
        def start_coalescing(real: Wrapper, group: dist.ProcessGroup, *args: Any, **kwargs: Any) -> None:
            real(group, *args, **kwargs)
            self.is_coalescing.add(group.group_name)

        @around(dist.ProcessGroup, "_end_coalescing")
        def end_coalescing(real: Wrapper, group: dist.ProcessGroup, *args: Any, **kwargs: Any) -> Any:
            self.is_coalescing.discard(group.group_name)
            return real(group, *args, **kwargs)


@contextlib.contextmanager
def _named(name: str) -> Iterator[None]:
    """The virtual GPU knows gloo's threads by their names. Under PyTorch 2.10 they inherit this thread's."""
    file = Path("/proc/thread-self/comm")
    before = file.read_bytes().rstrip(b"\n")
    file.write_bytes(name.encode())
    try:
        yield
    finally:
        file.write_bytes(before)


def _runs_of(members: Sequence[int]) -> list[bytes]:
    step = members[1] - members[0] if len(members) > 1 else 1
    if list(members) == list(range(members[0], members[0] + step * len(members), step)):
        return [encode(members[0], len(members), signed(step))]
    return [encode(member, 1, signed(1)) for member in members]
