"""Seeded rank programs for gloo and MPI, each with a reference that says what it was meant to do.

A careful program makes its calls in one order on all ranks and keeps its library's rules. A careless one
slips here and there. Many slips are harmless, and those are where a rule that is too kind would show.
"""

import random
import textwrap
from dataclasses import dataclass, field
from functools import reduce

RANKS = 3
GROUPS = {"world": [0, 1, 2], "turned": [2, 0, 1], "ends": [0, 2], "reversed": [1, 0]}
PAST_THE_EAGER_LIMIT = 20_000  # Elements. Open MPI sends up to 4 KiB ahead in shared memory.
COLLECTIVES = (
    "barrier", "all_reduce", "broadcast", "reduce", "all_gather", "reduce_scatter", "all_to_all",
    "uneven_all_to_all", "gather", "scatter",
)  # fmt: skip


@dataclass(frozen=True)
class Program:
    script: str
    reference: str

    def scenario(self, library: str) -> str:
        groups = [f"  {name}: {{ranks: {ranks}}}" for name, ranks in GROUPS.items() if name != "world"]
        script, reference = (textwrap.indent(text, "  ") for text in (self.script, self.reference))
        header = ["version: 1", f"ranks: {RANKS}", f"backend: {library}", "groups:", *groups]
        return "\n".join([*header, "program: |", script, "reference: |", reference, ""])


@dataclass
class Buffer:
    """An input of its own, of which a call uses all or a slice. All of it is fetched after the call."""

    name: str
    whole_count: int
    cut: str
    arrives: str | None = None  # What the call should write,
    arrives_in: str = ""  # and in which slice of what it uses.
    is_fetched: bool = True

    @property
    def whole(self) -> str:
        return f'feed("{self.name}", count={self.whole_count})'

    @property
    def before(self) -> str:
        return self.whole + self.cut

    def __str__(self) -> str:
        return self.name + self.cut


@dataclass
class Call:
    text: str
    buffers: list[Buffer] = field(default_factory=list)
    has_handle: bool = False


def total(values: list[str]) -> str:
    return reduce(lambda left, right: f"add({left}, {right})", values)


def joined(values: list[str]) -> str:
    return f"concat({', '.join(values)})"


class Writer:
    def __init__(self, library: str, seed: int, is_careful: bool) -> None:
        self.random = random.Random(seed)
        self.is_mpi = library == "mpi"
        self.is_careful = is_careful
        # One size for the whole program, so that calls which pair wrongly still fit each other.
        self.count = self.random.choice([0, 1, 2, 2, 5, 5, PAST_THE_EAGER_LIMIT, PAST_THE_EAGER_LIMIT])
        self.calls: list[list[Call]] = [[] for _ in range(RANKS)]
        self.buffer_count = 0
        self.reference: list[str] = []

    def chance(self, percent: int) -> bool:
        return self.random.randrange(100) < percent

    def slips(self, percent: int) -> bool:
        return not self.is_careful and self.chance(percent)

    def buffer(self, count: int, *, may_stride: bool = False) -> Buffer:
        self.buffer_count += 1
        name = f"b{self.buffer_count}"
        if self.chance(60):
            return Buffer(name, count, "")
        step = 2 if may_stride and count < PAST_THE_EAGER_LIMIT and self.chance(50) else 1
        return Buffer(name, count * step + 3, f"[1:{1 + count * step}:{step}]")

    def add_message(self, group: str) -> None:
        sender, receiver = self.random.sample(GROUPS[group], 2)
        if self.chance(10) if self.is_mpi else self.slips(4):
            receiver = sender
        room = 2 if (self.chance(20) if self.is_mpi else self.slips(4)) else 0
        if self.count > 0 and self.slips(2):
            room = -1
        # MPI has datatypes for strides, and gloo has none.
        sent = self.buffer(self.count, may_stride=self.is_mpi)
        received = self.buffer(self.count + room, may_stride=self.is_mpi)
        if room >= 0:
            received.arrives, received.arrives_in = sent.before, f"[:{self.count}]"
        tag = self.random.randrange(2)
        mode = self.random.choice(["", "", "synchronous", "buffered"]) if self.is_mpi else ""
        send = f'send({sent}, {receiver}, group="{group}", tag={tag}' + (f', mode="{mode}")' if mode else ")")
        recv = f'recv({received}, {sender}, group="{group}", tag={1 - tag if self.slips(3) else tag})'
        must_go_on = sender == receiver and not self.slips(40)
        for rank, text, buffer, is_async in [
            (sender, send, sent, must_go_on or self.chance(50)),
            (receiver, recv, received, self.chance(50)),
        ]:
            self.calls[rank].append(Call("i" + text if is_async else text, [buffer], is_async))

    def add_ring(self, group: str) -> None:
        members = GROUPS[group]
        sent = [self.buffer(self.count) for _ in members]
        for place, rank in enumerate(members):
            received = self.buffer(self.count)
            received.arrives = sent[place - 1].before
            messages = [
                f'send({sent[place]}, {members[(place + 1) % len(members)]}, group="{group}")',
                f'recv({received}, {members[place - 1]}, group="{group}")',
            ]
            self.random.shuffle(messages)
            text = "\n".join(messages) if self.slips(25) else "\n    ".join(["with batch():", *messages])
            self.calls[rank].append(Call(text, [sent[place], received]))

    def add_collective(self, group: str) -> None:
        kind = self.random.choice(COLLECTIVES)
        members = sorted(GROUPS[group]) if self.slips(10) else GROUPS[group]
        root = self.random.choice(members)
        is_async = self.chance(50)
        parts = self.parts_of(kind, len(members), members.index(root))
        for rank, (arguments, buffers) in zip(members, parts, strict=True):
            if kind in ("broadcast", "reduce", "gather", "scatter"):
                is_in_place = kind in ("broadcast", "reduce")
                arguments.append(str(self.random.choice(members) if is_in_place and self.slips(5) else root))
            has_handle = is_async != (self.slips(4) if self.is_mpi else self.chance(30))
            arguments += [f'group="{group}"', f"async_op={has_handle}"]
            text = f"{kind.removeprefix('uneven_')}({', '.join(arguments)})"
            self.calls[rank].append(Call(text, buffers, has_handle))

    def parts_of(self, kind: str, size: int, root: int) -> list[tuple[list[str], list[Buffer]]]:
        """Each member's first arguments, and the buffers among them."""
        if kind == "barrier":
            return [([], []) for _ in range(size)]
        if kind == "uneven_all_to_all":
            return self.uneven_parts(size)
        rows = (
            [[buffer] for buffer in self.in_place(kind, size, root)]
            if kind in ("all_reduce", "broadcast", "reduce")
            else self.outputs_and_inputs(kind, size, root)
        )
        return [([str(buffer) for buffer in row], [buffer for buffer in row if buffer]) for row in rows]

    def in_place(self, kind: str, size: int, root: int) -> list[Buffer]:
        buffers = [self.buffer(self.count) for _ in range(size)]
        result = buffers[root].before if kind == "broadcast" else total([each.before for each in buffers])
        for place, buffer in enumerate(buffers):
            if kind != "reduce" or place == root:
                buffer.arrives = result
            else:
                buffer.is_fetched = self.is_mpi or self.slips(40)
        return buffers

    def outputs_and_inputs(self, kind: str, size: int, root: int) -> list[list[Buffer | None]]:
        input_count = self.count * (1 if kind in ("all_gather", "gather") else size)
        output_count = self.count * (1 if kind in ("reduce_scatter", "scatter") else size)
        inputs = [self.buffer(input_count) for _ in range(size)]
        rows: list[list[Buffer | None]] = []
        for place in range(size):
            output = self.buffer(output_count)
            shares = [f"part({each.before}, {place}, {size})" for each in inputs]
            output.arrives = {
                "reduce_scatter": total(shares),
                "all_to_all": joined(shares),
                "scatter": shares[root],
            }.get(kind, joined([each.before for each in inputs]))
            rows.append(
                [
                    output if kind != "gather" or place == root else None,
                    inputs[place] if kind != "scatter" or place == root else None,
                ]
            )
        return rows

    def uneven_parts(self, size: int) -> list[tuple[list[str], list[Buffer]]]:
        splits = [[self.random.choice([0, 1, self.count]) for _ in range(size)] for _ in range(size)]
        inputs = [self.buffer(sum(row)) for row in splits]
        parts = []
        for place in range(size):
            out_splits = [row[place] for row in splits]
            output = self.buffer(sum(out_splits))
            output.arrives = joined(
                [
                    f"{each.before}[{sum(row[:place])}:{sum(row[: place + 1])}]"
                    for each, row in zip(inputs, splits, strict=True)
                ]
            )
            arguments = [str(output), str(inputs[place]), f"splits={splits[place]}", f"{out_splits=}"]
            parts.append((arguments, [output, inputs[place]]))
        return parts

    def uses_of(self, call: Call, rank: int) -> list[str]:
        """Fetches a call's buffers and then overwrites them, which spoils a call that has not ended."""
        lines = []
        for buffer in call.buffers:
            if buffer.is_fetched:
                lines.append(f'fetch("{buffer.name}", {buffer.name})')
                self.reference.append(f"x = {buffer.whole}")
                if buffer.arrives:
                    self.reference.append(f"copy({buffer.arrives}, out=x{buffer.cut}{buffer.arrives_in})")
                self.reference.append(f'fetch("{buffer.name}", x, ranks=[{rank}])')
            lines.append(f"copy(zeros({buffer.whole_count}), out={buffer.name})")
        return lines

    def lines_of(self, rank: int) -> list[str]:
        calls = self.calls[rank]
        if len(calls) > 1 and self.slips(35):
            first = self.random.randrange(len(calls) - 1)
            calls[first], calls[first + 1] = calls[first + 1], calls[first]
        blocks = [[f"{buffer.name} = {buffer.whole}" for buffer in call.buffers] for call in calls]
        endings: list[list[str]] = [[] for _ in calls]
        for index, call in enumerate(calls):
            if not call.has_handle:
                blocks[index] += [call.text, *self.uses_of(call, rank)]
            elif self.slips(6):
                blocks[index] += [call.text, *(self.uses_of(call, rank) if self.chance(30) else [])]
            else:
                blocks[index].append(f"h{index} = {call.text}")
                waits = [f"wait(h{index})"] * (2 if self.slips(10) else 1)
                # A send to oneself ends only after its receive, which is the next call.
                earliest = min(index + call.text.startswith("isend"), len(calls) - 1)
                endings[self.random.randrange(earliest, len(calls))] += waits + self.uses_of(call, rank)
        return [line for block, ending in zip(blocks, endings, strict=True) for line in block + ending]

    def write(self) -> Program:
        steps = [self.add_message] * 4 + [self.add_collective] * 4 + [self.add_ring]
        for _ in range(self.random.randint(2, 6)):
            self.random.choice(steps)(self.random.choice(["world", *GROUPS]))
        bodies = ["\n".join(self.lines_of(rank)) or "pass" for rank in range(RANKS)]
        branches = [
            f"if rank == {rank}:\n{textwrap.indent(body, ' ' * 4)}" for rank, body in enumerate(bodies)
        ]
        return Program("\n".join(branches), "\n".join(self.reference) or "pass")


def random_program(library: str, seed: int, *, is_careful: bool) -> Program:
    return Writer(library, seed, is_careful).write()
