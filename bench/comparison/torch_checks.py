"""`check` beside PyTorch's parser, validator and simulator of pipeline schedules."""

from .bench import PEERS, Bench, python_with_torch
from .process import Sample, execute, expect
from .row import Row, Side, faster


def prepare(bench: Bench, ranks: int, microbatches: int) -> tuple[Side, Side]:
    script = [python_with_torch(), PEERS / "torch_schedule.py"]
    file = bench.scratch / "schedule.csv"
    actions = execute([*script, "write", file, ranks, microbatches]).json()["actions"]

    def theirs() -> Sample:
        outcome = execute([*script, "check", file, ranks, microbatches])
        expect("the number of actions that PyTorch read", outcome.json()["actions"], actions)
        return outcome.sample(outcome.json()["seconds"])

    return lambda: bench.check(file, {}), theirs


def rows(bench: Bench) -> list[Row]:
    ranks, microbatches = (8, 32) if bench.is_quick else (32, 256)
    return [
        Row(
            "check-schedule",
            f"`check`, interleaved zero-bubble, {ranks} ranks, {microbatches} micro-batches",
            "PyTorch's checks",
            lambda: prepare(bench, ranks, microbatches),
            [faster(8)],
        )
    ]
