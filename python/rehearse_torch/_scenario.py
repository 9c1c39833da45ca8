"""Writes the ranks' logs as a scenario."""

import keyword
import linecache
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rehearse_torch._log import Event

# What the program itself calls or is given, which no buffer may shadow.
_RESERVED = re.compile(
    r"(h|tensor)\d+|rank|world|at|zeros|compute|wait|record|synchronize|batch|i?send|i?recv|barrier|broadcast"
    r"|reduce|gather|scatter|all_reduce|all_gather|all_to_all|reduce_scatter"
)


def site_text(site: Sequence[Any]) -> str:
    return f"{_short_path(site[0])}:{site[1]}"


def scenario_of(logs: list[list[Event]], notes: list[str]) -> str:
    groups: dict[tuple[str, tuple[int, ...]], str] = {}
    ranks_by_program: dict[str, list[int]] = {}
    for rank, log in enumerate(logs):
        names = {e["group"]: _group_name(e, groups) for e in log if e["kind"] == "group"}
        program = "".join(f"      {line}\n" for line in _Writer(log, names).lines())
        ranks_by_program.setdefault(program, []).append(rank)
    ranks_by_program.pop("", None)
    text = "".join(f"# {_quoted(note)[1:-1]}\n" for note in ["Recorded by `rehearse capture`.", *notes])
    text += f"version: 1\nranks: {len(logs)}\n"
    if groups:
        text += "groups:\n" + "".join(f"  {name}: {list(key[1])}\n" for key, name in groups.items())
    blocks = [f"  if rank in {ranks}:\n{program}" for program, ranks in ranks_by_program.items()]
    return text + "program: |\n" + ("".join(blocks) or "  pass\n")


def _group_name(event: Event, groups: dict[tuple[str, tuple[int, ...]], str]) -> str:
    if event["title"] == "world":
        return "world"
    title = (
        "group" if event["title"] in ("", "undefined") else re.sub(r"\W", "_", event["title"], flags=re.ASCII)
    )
    return groups.setdefault((event["name"], tuple(event["members"])), f"{title}_{len(groups) + 1}")


def _short_path(file: str) -> str:
    path = Path(file).absolute()
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _quoted(text: str) -> str:
    characters = (f"\\{c}" if c in '"\\' else c if c.isprintable() else " " for c in text)
    return f'"{"".join(characters)}"'


class _Writer:
    """One rank's program."""

    def __init__(self, log: list[Event], groups: dict[int, str]) -> None:
        self._events = [event for event in log if event["kind"] in ("call", "wait", "touch", "sync")]
        self._groups = groups
        self._uses_left = Counter(event["buffer"] for event in self._events if event["kind"] == "touch")
        for event in self._events:
            self._uses_left.update(b["id"] for part in event.get("parts", ()) for b in part["buffers"] if b)
        self._variables: dict[int, str] = {}  # Of the buffers that have uses left.
        self._lines: list[str] = []
        self._site: list[Any] | None = None
        self._quoted_sites: set[tuple[Any, ...]] = set()

    def lines(self) -> list[str]:
        for event, blocks in self._merged_events():
            self._move_to(event["site"])
            if event["kind"] == "call":
                self._call(event, blocks)
            elif event["kind"] == "wait":
                self._lines.append(f"{'synchronize' if event['on_host'] else 'wait'}(h{event['handle']})")
            elif event["kind"] == "touch":
                operand = ("out=" if event["writes"] else "") + self._use(event["buffer"])
                self._lines.append(f"compute({_quoted(event['operator'])}, {operand})")
            else:
                self._lines.append("synchronize()" if event["all_streams"] else "synchronize(record())")
        return self._lines

    def _merged_events(self) -> Iterator[tuple[Event, bool]]:
        """A call with its wait on the same line is a blocking call."""
        position = 0
        while position < len(self._events):
            event, *after = self._events[position : position + 2]
            blocks = event["kind"] == "call" and any(
                (wait["kind"], wait.get("handle"), wait["site"]) == ("wait", event["handle"], event["site"])
                and wait["on_host"] == (event["parts"][0]["function"] == "barrier")
                for wait in after
            )
            yield event, blocks
            position += 2 if blocks else 1

    def _move_to(self, site: list[Any] | None) -> None:
        if site is None or site == self._site:
            return
        self._site = site
        text = "" if tuple(site) in self._quoted_sites else ", " + _quoted(linecache.getline(*site).rstrip())
        self._quoted_sites.add(tuple(site))
        self._lines.append(f"at({_quoted(_short_path(site[0]))}, {site[1]}{text})")

    def _use(self, buffer: int) -> str:
        self._uses_left[buffer] -= 1
        return self._variables[buffer] if self._uses_left[buffer] else self._variables.pop(buffer)

    def _declare(self, buffer: dict[str, Any] | None) -> None:
        """Only a buffer that is used again needs a name, which is the script's own if that is free."""
        if not buffer or buffer["id"] in self._variables or self._uses_left[buffer["id"]] == 1:
            return
        name = buffer["name"] or ""
        is_usable = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        if not is_usable or _RESERVED.fullmatch(name) or name in self._variables.values():
            name = f"tensor{buffer['id']}"
        self._variables[buffer["id"]] = name
        self._lines.append(f"{name} = {_zeros(buffer)}")

    def _argument(self, buffer: dict[str, Any] | None) -> str:
        if not buffer:
            return "None"
        return self._use(buffer["id"]) if buffer["id"] in self._variables else _zeros(buffer)

    def _arguments(self, part: dict[str, Any]) -> list[str]:
        options = dict(part["options"])
        arguments = [self._argument(buffer) for buffer in part["buffers"]]
        if "peer" in options:
            arguments.append(str(options.pop("peer")))
        given = {key: value for key, value in options.items() if value not in (0, "sum")}
        return arguments + [f"{key}={_quoted(v) if isinstance(v, str) else v}" for key, v in given.items()]

    def _call(self, event: Event, blocks: bool) -> None:
        for part in event["parts"]:
            for buffer in part["buffers"]:
                self._declare(buffer)
        group = self._groups[event["group"]]
        shared = [] if group == "world" else [f"group={_quoted(group)}"]
        handle = f"h{event['handle']}"
        function = event["parts"][0]["function"]
        if not blocks and not event["is_batch"] and function in ("send", "recv"):
            function = "i" + function
        elif not blocks:
            shared.append("async_op=True")
        if event["is_batch"]:
            self._lines.append(f"with batch({', '.join(shared)}){'' if blocks else ' as ' + handle}:")
            self._lines += [f"    i{p['function']}({', '.join(self._arguments(p))})" for p in event["parts"]]
        else:
            arguments = ", ".join(self._arguments(event["parts"][0]) + shared)
            self._lines.append(f"{'' if blocks else handle + ' = '}{function}({arguments})")


def _zeros(buffer: dict[str, Any]) -> str:
    return f'zeros({buffer["count"]}, "{buffer["dtype"]}")'
