"""The trace keeps the rules by which Perfetto would otherwise drop a slice or a flow."""

import json
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

from program import DUMPS, HANG, PIPELINE, ROOT, SWAP, ProgramTest

Event = dict[str, Any]
RELAY = """
version: 1
ranks: 2
backend: mpi
program: |
  x = zeros(100000)
  if rank == 0:
      send(compute("F", x), 1)
  else:
      recv(x, 0)
      compute("G", x, cost=2)
"""


def of_phase(events: list[Event], phase: str) -> list[Event]:
    return [event for event in events if event["ph"] == phase]


def start_ns(event: Event) -> int:
    return round(float(event["ts"]) * 1000)


def end_ns(event: Event) -> int:
    return start_ns(event) + round(float(event["dur"]) * 1000)


class Perfetto(ProgramTest):
    def tracks_of(self, events: list[Event]) -> dict[tuple[int, int], list[Event]]:
        tracks = defaultdict(list)
        for piece in sorted(of_phase(events, "X"), key=start_ns):
            self.assertTrue(piece["name"] and piece["ts"] >= 0 and piece["dur"] > 0, piece)
            tracks[piece["pid"], piece["tid"]].append(piece)
        for track in tracks.values():
            self.assertTrue(all(end_ns(first) <= start_ns(second) for first, second in pairwise(track)))
        labels = of_phase(events, "M")
        self.assertCountEqual([(e["pid"], e["tid"]) for e in labels if e["name"] == "thread_name"], tracks)
        processes = {pid for pid, _ in tracks}
        self.assertCountEqual([e["pid"] for e in labels if e["name"] == "process_name"], processes)
        self.assertEqual(len({tid for _, tid in tracks} - processes), len(tracks))
        return tracks

    def flows_of(self, *words: str | Path) -> list[tuple[str, str, str]]:
        """The slice at each end of each flow, and its name between them."""
        events = self.perfetto(*words)
        tracks = self.tracks_of(events)

        def slice_at(end: Event) -> str:
            (piece,) = (e for e in tracks[end["pid"], end["tid"]] if start_ns(e) < start_ns(end) < end_ns(e))
            return str(piece["name"])

        starts, ends = of_phase(events, "s"), of_phase(events, "f")
        self.assertEqual(len({start["id"] for start in starts}), len(starts))
        flows = []
        for start, end in zip(starts, ends, strict=True):
            self.assertEqual(*([event[key] for key in ("id", "cat", "name")] for event in (start, end)))
            self.assertEqual(end["bp"], "e")
            self.assertLess(start["ts"], end["ts"])
            flows.append((slice_at(start), start["name"], slice_at(end)))
        return flows

    def test_every_sample_is_well_formed(self) -> None:
        for folder in ("bugs", "programs", "search", "tasks", "schedules/faulty"):
            for sample in sorted((ROOT / "scenarios" / folder).iterdir()):
                if not sample.stem.endswith("_fixed"):
                    with self.subTest(sample.name):
                        self.flows_of("check", sample)

    def test_each_message_is_a_flow_from_its_send_to_its_receive(self) -> None:
        flows = self.flows_of("check", SWAP, "--backend", "gloo")
        self.assertEqual(sum(name == "message" for _, name, _ in flows), SWAP.read_text().count("SEND"))
        self.assertIn(("0SEND_F0", "message", "1RECV_F0"), flows)
        self.assertIn(("0SEND_F2", "rank 0's 0SEND_F2 lands in rank 1's 2RECV_B0", "2RECV_B0"), flows)

    def test_a_wait_cycle_reads_right_whichever_way_its_flows_point(self) -> None:
        self.assertCountEqual(
            [name for _, name, _ in self.flows_of("check", HANG)],
            [
                "rank 0's send to 1 needs rank 1's recv from 0",
                "rank 1's recv from 0 is behind rank 1's send to 0",
                "rank 1's send to 0 needs rank 0's recv from 1",
                "rank 0's recv from 1 is behind rank 0's send to 1",
            ],
        )

    def test_logs_have_flows_too(self) -> None:
        ((waiting, _, missing),) = self.flows_of("diagnose", DUMPS / "pickle")
        self.assertEqual(
            (waiting, missing), ("all_reduce #2 (never finishes)", "all_reduce #2 (never starts)")
        )

    def test_time_and_memory_are_those_of_sim(self) -> None:
        figures = json.loads(self.piped("sim", PIPELINE, "--json"))
        events = self.perfetto("sim", PIPELINE)
        self.assertAlmostEqual(max(map(end_ns, of_phase(events, "X"))) / 1e6, figures["makespan"], places=3)
        for rank, peaks in enumerate(figures["ranks"]):
            levels = [event["args"]["bytes"] for event in of_phase(events, "C") if event["pid"] == rank + 1]
            self.assertEqual(max(levels), peaks["peak_bytes"])

    def slices_of(self, *words: str | Path) -> list[tuple[str, int, int]]:
        return sorted((e["name"], start_ns(e), end_ns(e)) for e in of_phase(self.perfetto(*words), "X"))

    def test_a_real_run_and_its_trace_have_the_measured_times(self) -> None:
        job = self.write("job.yaml", RELAY)
        slices = self.slices_of("run", job, "--time-unit", "0.05", "--trace", "job.trace")
        times = {name: (start, end) for name, start, end in slices}
        # Simulated, the kernels would take 1 and 2 ms, and the message no time.
        self.assertGreater(times["F"][1] - times["F"][0], 49e6)
        self.assertGreater(times["G"][1] - times["G"][0], 99e6)
        self.assertGreater(times["recv from 0"][1], times["F"][1])
        self.assertEqual(self.slices_of("replay", "job.trace"), slices)

    def test_a_stored_trace_keeps_its_measured_times(self) -> None:
        slices = self.slices_of("replay", ROOT / "tests/stored/measured_v3.trace")
        self.assertIn(("F", 80_631, 50_562_763), slices)

    def test_a_trace_keeps_its_cluster(self) -> None:
        job = self.write("job.yaml", RELAY)
        timed = self.slices_of(
            "sim", job, "--cluster", ROOT / "tests/stored/pod_v1.cluster", "--trace", "job.trace"
        )
        self.assertNotEqual(timed, self.slices_of("sim", job))
        self.assertEqual(self.slices_of("replay", "job.trace"), timed)
