"""Figures and tables as text."""

import os
import platform
import re
from pathlib import Path

from .process import Sample


def print_cells(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(*titles: str) -> None:
    print_cells(*titles)
    print("|" + "---|" * len(titles))


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{number(seconds)} s"
    return f"{number(seconds * 1e3)} ms" if seconds >= 1e-3 else f"{number(seconds * 1e6)} µs"


def figures(sample: Sample) -> str:
    text = f"{duration(sample.seconds)}, {sample.peak_mib:,.0f} MiB"
    return text if sample.is_finished else f"unfinished at {text}"


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    processor = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} CPUs ({processor}), {memory_gib:.0f} GiB, {system}"
