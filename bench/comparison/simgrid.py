"""`sim` and `check` beside SimGrid."""

import functools
from dataclasses import dataclass

from .bench import WORKLOADS, Bench, Params
from .process import Failure, Missing, Outcome, Sample, Words, execute, expect
from .row import Row, Side, Target, faster, under_mib

OPTIONS = [
    "--log=root.thres:critical",
    "--cfg=contexts/factory:raw",
    "--cfg=contexts/stack-size:32",
    "--cfg=contexts/guard-size:0",
    "--cfg=network/model:Constant",
    "--cfg=network/latency-factor:0",
]


@dataclass(frozen=True)
class Workload:
    name: str
    params: Params  # In the order of the peer's arguments.
    ranks: int
    makespan: int

    def __str__(self) -> str:
        return f"{self.name}, {self.ranks:,} ranks"


def pipeline(stages: int, replicas: int, microbatches: int) -> Workload:
    params = {"P": stages, "R": replicas, "M": microbatches}
    return Workload("pipeline", params, stages * replicas, 3 * (microbatches + stages - 1))


def collectives(replicas: int, layers: int, microbatches: int) -> Workload:
    params = {"DP": replicas, "L": layers, "M": microbatches}
    return Workload("collectives", params, 4 * replicas, microbatches * (3 * layers + 1))


def peer(bench: Bench, workload: Workload, is_loop_alone: bool = False) -> Side:
    try:
        execute(["pkg-config", "--exists", "simgrid"])
    except Failure:
        raise Missing("SimGrid is missing; run scripts/install --bench") from None
    program = bench.build("simgrid_peer", "bench/peers")

    def simulate() -> Sample:
        outcome = execute([program, workload.name, *workload.params.values(), *OPTIONS])
        return sample_of("SimGrid", outcome, workload, is_loop_alone)

    return simulate


def sample_of(who: str, outcome: Outcome, workload: Workload, is_loop_alone: bool) -> Sample:
    report = outcome.json()
    expect(f"the makespan of {who}", round(report["makespan"], 2), workload.makespan)
    return outcome.sample(report["seconds"] if is_loop_alone else None)


def event_loop(bench: Bench, workload: Workload) -> tuple[Side, Side]:
    theirs = peer(bench, workload, is_loop_alone=True)
    settings = [f"{name}={value}" for name, value in workload.params.items()]
    command = [str(bench.build("event_loop", "bench")), str(WORKLOADS / f"{workload.name}.yaml"), *settings]
    return lambda: sample_of("the event loop", execute(command), workload, is_loop_alone=True), theirs


def rows(bench: Bench) -> list[Row]:
    deep = pipeline(8, 1, 64) if bench.is_quick else pipeline(64, 1, 512)
    wide = pipeline(16, 16 if bench.is_quick else 1024, 32)
    sharded = collectives(8 if bench.is_quick else 256, 8, 16)

    @functools.cache
    def slow_peer() -> Side:
        """Several rows share its one run, which takes half a minute."""
        return peer(bench, wide) if bench.is_quick else functools.cache(peer(bench, wide))

    def theirs(workload: Workload) -> Side:
        return slow_peer() if workload is wide else peer(bench, workload)

    def sim(name: str, workload: Workload, *targets: Target) -> Row:
        file = WORKLOADS / f"{workload.name}.yaml"
        ours = functools.partial(bench.sim, file, workload.params, workload.makespan)
        return Row(name, f"`sim`, {workload}", "SimGrid", lambda: (ours, theirs(workload)), targets)

    def check(name: str, workload: Workload, *targets: Target) -> Row:
        ours = functools.partial(bench.check, WORKLOADS / f"{workload.name}.yaml", workload.params)
        what = f"`check`, {workload}, every order"
        return Row(name, what, "SimGrid, one order", lambda: (ours, theirs(workload)), targets)

    replicas = 1024 if bench.is_quick else 65536
    million = pipeline(16, replicas, 32)

    def beside_wide(name: str, what: str, ours: Side, *targets: Target) -> Row:
        return Row(name, what, f"SimGrid, {wide.ranks:,} ranks", lambda: (ours, theirs(wide)), targets)

    def find_odd_rank() -> Sample:
        odd = million.ranks // 3 // 2 * 2
        words: Words = [bench.program, "check", WORKLOADS / "odd_rank.yaml", "--json"]
        outcome = execute([*words, f"--set=N={million.ranks}", f"--set=ODD={odd}"], statuses=[1])
        expect("whether the odd rank is named", odd in outcome.json()["findings"][0]["culprits"], True)
        return outcome.sample()

    even, uneven = WORKLOADS / "pipeline.yaml", WORKLOADS / "uneven_pipeline.yaml"
    return [
        beside_wide(
            "check-million",
            f"`check`, {million}, every order",
            functools.partial(bench.check, even, million.params),
            faster(5),
            under_mib(2048),
        ),
        beside_wide(
            "sim-million",
            f"`sim`, {million}",
            functools.partial(bench.sim, even, million.params, million.makespan),
            faster(5),
            under_mib(2048),
        ),
        beside_wide("check-odd", f"`check`, {million.ranks:,} ranks, one faulty", find_odd_rank, faster(1)),
        beside_wide(
            "sim-uneven",
            "`sim`, pipeline, 16,384 ranks that all differ in their costs",
            functools.partial(bench.sim, uneven, pipeline(16, 1024, 32).params, 220069),
            faster(30),
            under_mib(250),
        ),
        sim("sim-deep", deep, faster(4)),
        Row("event-loop", "its event loop alone", "SimGrid", lambda: event_loop(bench, deep), [faster(10)]),
        sim("sim-wide", wide, faster(30)),
        check("check-wide", wide, faster(30)),
        sim("sim-collectives", sharded, faster(10)),
        check("check-collectives", sharded, faster(10)),
    ]
