"""The table of `rehearse` beside its peers."""

import sys

from . import mpi, recording, simgrid, spin, torch_checks, torch_pipelining
from .bench import Bench
from .markdown import figures, number, print_cells, print_head
from .process import Failure, Missing, Sample
from .row import Row, measure


def rows(bench: Bench) -> list[Row]:
    return [
        row
        for peer in (simgrid, spin, torch_checks, mpi, torch_pipelining, recording)
        for row in peer.rows(bench)
    ]


def ratio(ours: Sample, theirs: Sample) -> str:
    if ours.seconds > theirs.seconds:
        return f"{number(ours.seconds / theirs.seconds)} times slower"
    bound = "" if theirs.is_finished else "over "
    return f"{bound}{number(theirs.seconds / ours.seconds)} times faster"


def print_row(row: Row, repeats: int, has_targets: bool) -> bool:
    head = [f"`{row.name}`", row.what, row.peer]
    try:
        ours, theirs = measure(row.prepare(), repeats)
    except Missing as missing:
        print_cells(*head, "", "", f"not measured: {missing}", "")
        return True
    except Failure as failure:
        print_cells(*head, "", "", "**failed**", "")
        print(f"{row.name}: {failure}", file=sys.stderr)
        return False
    if theirs.is_disturbed:
        print_cells(
            *head, figures(ours), figures(theirs), "**not judged**: the peer had to share its cores", ""
        )
        return False
    results = {target.text: target.is_met(ours, theirs) for target in row.targets if has_targets}
    verdicts = "; ".join(f"{text}: {'met' if is_met else '**missed**'}" for text, is_met in results.items())
    print_cells(*head, figures(ours), figures(theirs), ratio(ours, theirs), verdicts)
    return all(results.values())


def print_table(bench: Bench, chosen: list[Row], repeats: int) -> bool:
    """Returns whether every answer was right and every target met."""
    print_head("row", "what", "peer", "`rehearse`", "the peer", "ratio", "target")
    results = [print_row(row, repeats, has_targets=not bench.is_quick) for row in chosen]
    return all(results)
