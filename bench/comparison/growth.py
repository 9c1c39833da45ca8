"""The table of how time and memory grow when a job grows tenfold."""

import functools
import sys
from dataclasses import dataclass

from .bench import WORKLOADS, Bench, Params
from .markdown import figures, print_cells, print_head
from .process import Failure, Sample
from .row import measure

GROWTH = 10
MOST_COST = 12


@dataclass(frozen=True)
class Case:
    command: str
    workload: str
    axis: str
    param: str
    params: Params

    @property
    def name(self) -> str:
        return f"{self.command}-{self.workload}-{self.axis}"


# Each workload's params are large enough that start-up hides little. The quick ones replace some of them.
SIZES: dict[str, tuple[Params, Params]] = {
    "pipeline": ({"P": 64, "R": 4, "M": 128}, {"P": 8, "M": 16}),
    "collectives": ({"DP": 64, "L": 8, "M": 16}, {"DP": 4, "M": 4}),
    "hybrid_graph": ({"DP": 8, "TP": 2, "PP": 8, "M": 16, "STEPS": 2}, {"DP": 2, "PP": 2, "M": 2}),
}
AXES = {
    "pipeline": {"ranks": "P", "microbatches": "M"},
    "collectives": {"ranks": "DP", "microbatches": "M"},
    "hybrid_graph": {"replicas": "DP", "stages": "PP", "microbatches": "M", "steps": "STEPS"},
}


def cases(bench: Bench) -> list[Case]:
    return [
        Case(command, workload, axis, param, {**full, **quick} if bench.is_quick else full)
        for command in ("check", "sim", "compile")
        for workload, (full, quick) in SIZES.items()
        for axis, param in AXES[workload].items()
    ]


def print_row(bench: Bench, case: Case, repeats: int) -> bool:
    def sample(params: Params) -> Sample:
        # The status is 0 only if the job is proved, passed or compiled.
        return bench.rehearse(case.command, WORKLOADS / f"{case.workload}.yaml", params).sample()

    size = case.params[case.param]
    sides = [functools.partial(sample, {**case.params, case.param: own}) for own in (size, GROWTH * size)]
    head = [f"`{case.name}`", f"{case.param} = {size}"]
    try:
        small, large = measure(sides, repeats)
    except Failure as failure:
        print_cells(*head, "", "", "**failed**", "")
        print(f"{case.name}: {failure}", file=sys.stderr)
        return False
    factors = [large.seconds / small.seconds, large.peak_mib / small.peak_mib]
    texts = [f"{factor:.1f}" if factor <= MOST_COST else f"**{factor:.1f}: too high**" for factor in factors]
    print_cells(*head, figures(small), figures(large), *texts)
    return max(factors) <= MOST_COST


def print_table(bench: Bench, chosen: list[Case], repeats: int) -> bool:
    """Returns whether every job ended well and no factor is too high."""
    print_head("row", "from", "at first", "ten times as many", "factor of time", "factor of memory")
    results = [print_row(bench, case, repeats) for case in chosen]
    return all(results)
