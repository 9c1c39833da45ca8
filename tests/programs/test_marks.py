"""What `capture` makes of a runtime's marks."""

import re
import shutil
import unittest
from pathlib import Path

from harness import HERE, REHEARSE, SCRATCH, Json, Word, build, capture, line_of, rehearse, run

SOURCE = "marked.cpp"
INCLUDE = f"-I{HERE.parents[1] / 'api/include'}"

REFERENCE = """version: 1
ranks: 2
graph: |
  with placement([0, 1]):
      fetch("y", feed("x", shape=[3], layout="S0") * sum(variable("w", shape=[2])))
      addend = feed("addend", shape=[], layout="P")
  with placement([0]):
      fetch("total", to(addend, "B"))
"""


def program() -> Path:
    return build(SOURCE, "-std=c++20", "-fPIE", "-pie", "-pthread", "-DOMPI_SKIP_MPICXX", INCLUDE)


def lines_of(finding: Json) -> set[int]:
    return {place["line"] for place in finding["locations"]}


class Case(unittest.TestCase):
    def assert_finds(self, result: Json, kind: str, *marks: str) -> Json:
        self.assertEqual([finding["kind"] for finding in result["findings"]], [kind], result)
        (finding,) = result["findings"]
        self.assertLessEqual({line_of(SOURCE, "// " + mark) for mark in marks}, lines_of(finding), finding)
        return dict(finding)

    def assert_clean(self, result: Json, verdict: str) -> None:
        self.assertEqual((result["verdict"], result["findings"]), (verdict, []), result)


class Header(unittest.TestCase):
    STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wundef", "-Werror", INCLUDE)
    AS_CPP = ("-Wold-style-cast", "-Wzero-as-null-pointer-constant", "-std=c++11")

    def test_it_is_c99_and_cpp_and_names_the_line_however_it_is_built(self) -> None:
        builds = [("cc", "-std=c99", "-O2", "-fno-pie", "-no-pie"), ("c++", "-O2", *self.AS_CPP)]
        builds += [(clang, "-std=c99", "-O2") for clang in ["clang-16"] if shutil.which(clang)]
        for compiler, *flags in builds:
            with self.subTest(compiler=compiler):
                built = build("marks.c", *self.STRICT, *flags, compiler=compiler)
                self.assertEqual(run(built).stdout, "0 evaluated\n")
                (finding,) = capture(1, built, "early")["findings"]
                self.assertEqual(
                    lines_of(finding), {line_of("marks.c", f"/* {mark}") for mark in ("FINISH", "SINK")}
                )

    def test_one_thread_is_proved(self) -> None:
        result = capture(1, build("marks.c", INCLUDE, compiler="cc"))
        properties = result["checked"]["properties"]
        self.assertEqual(
            [properties[kind] for kind in ("tick_order", "ownership")], ["proved", "skipped"], result
        )
        self.assertIn("1 evaluated", result["stderr"])

    def test_the_marks_can_be_compiled_out(self) -> None:
        built = build("marks.c", *self.STRICT, "-std=c99", "-DREHEARSE_NO_MARKS", compiler="cc")
        self.assertEqual(run(built).stdout, "0 evaluated\n")
        self.assertNotIn(b"rehearse_take_mark", built.read_bytes())


class Order(Case):
    # The ranks, the finding and its lines, and the verdict once it is mended. A host function may touch
    # memory unseen.
    FAULTS = (
        ("locked", 1, "race", ("FIRST WRITE", "OVERLAPPING READ"), "passed"),
        ("overlap", 1, "race", ("OPEN FIRING", "SECOND FIRING"), "passed"),
        ("download", 1, "race", ("MEMSET", "REGISTER READ"), "inconclusive"),
        ("firings", 1, "tick_order", ("SOURCE ACTOR", "SINK ACTOR"), "proved"),
        ("taken", 1, "tick_order", ("CALLBACK PUSH", "CALLBACK TAKE"), "passed"),
        ("unpushed", 1, "tick_order", ("STRAY POP",), "proved"),
        ("unlaunched", 1, "tick_order", ("SKIPPED LAUNCH", "LONE FINISH"), "proved"),
        ("unfinished", 1, "tick_order", ("LAST LAUNCH", "SKIPPED FINISH"), "proved"),
        ("callback", 1, "tick_order", ("FETCH ON STREAM", "FINISH ON HOST"), "inconclusive"),
        ("round_trip", 2, "tick_order", ("LAUNCH BEFORE SEND", "TICK AFTER RECEIVE"), "passed"),
    )

    def test_each_fault_is_found_in_one_run_and_not_once_it_is_mended(self) -> None:
        for name, ranks, kind, marks, verdict in self.FAULTS:
            with self.subTest(name):
                self.assert_finds(capture(ranks, "--runs", 1, program(), name), kind, *marks)
                self.assert_clean(capture(ranks, "--runs", 2, program(), name, "fixed"), verdict)

    def test_memory_that_was_freed_is_other_memory(self) -> None:
        self.assert_clean(capture(1, program(), "reused"), "proved")

    def test_a_misplaced_mark_is_named(self) -> None:
        finding = self.assert_finds(capture(1, program(), "unbalanced"), "crash", "LONE END")
        self.assertIn("REHEARSE_FIRED has no REHEARSE_FIRE", finding["message"])

    def test_a_mark_that_makes_no_sense_is_named(self) -> None:
        flaws = {"name": "name is null", "step": "negative", "bytes": "more bytes", "data": "data is null"}
        for flaw, words in flaws.items():
            finding = self.assert_finds(capture(1, program(), "nonsense", flaw), "crash")
            self.assertIn(words, finding["message"])

    def test_a_firing_that_never_ends_proves_nothing(self) -> None:
        result = capture(1, program(), "unended")
        self.assert_clean(result, "inconclusive")
        self.assertRegex("\n".join(result["notes"]), "firing of `source` .* has no REHEARSE_FIRED")

    def test_nothing_is_proved_of_threads_not_even_from_a_saved_log(self) -> None:
        result = capture(1, "--runs", 2, "--out", "taken.calls", program(), "taken", "fixed")
        self.assertEqual((result["verdict"], result["status"]), ("passed", 0))
        self.assertNotIn("proved", result["checked"]["properties"].values())
        self.assert_clean(rehearse("check", "taken.calls"), "inconclusive")

    def test_nor_beside_a_thread_that_logs_nothing(self) -> None:
        self.assert_clean(capture(1, "--runs", 1, program(), "watched"), "passed")
        self.assert_clean(capture(1, "--runs", 1, program(), "watched", "earlier"), "passed")
        self.assert_clean(capture(1, "--runs", 1, program(), "late_thread"), "passed")

    def test_a_saved_log_and_a_trace_keep_the_finding(self) -> None:
        capture(1, "--out", "firings.calls", "--trace", "firings.trace", program(), "firings")
        self.assert_finds(rehearse("check", "firings.calls"), "tick_order", "SINK ACTOR")
        self.assert_finds(rehearse("replay", "firings.trace"), "tick_order", "SINK ACTOR")


class Seeds(Case):
    def order_of(self, name: str, seed: int) -> str:
        result = capture(1, "--seed", seed, "--runs", 1, program(), name, "fixed")
        return str(re.findall(r"order (\w+)", result["stderr"])[0])

    def test_a_seed_fixes_the_order(self) -> None:
        for name in "orders", "pool":
            orders = [self.order_of(name, seed) for seed in range(4)]
            self.assertGreaterEqual(len(set(orders)), 3)
            self.assertEqual([self.order_of(name, seed) for seed in range(4)], orders)

    def test_a_thread_is_held_back_for_long_and_that_replays(self) -> None:
        found = capture(1, "--runs", 60, "--trace", "starved.trace", program(), "orders")
        self.assert_finds(found, "crash", "STARVED")
        (seed,) = re.findall(r"--seed (\d+) --runs 1", "\n".join(found["notes"]))
        self.assert_finds(capture(1, "--seed", seed, "--runs", 1, program(), "orders"), "crash", "STARVED")
        real = rehearse("replay", "--real", "starved.trace")
        self.assertEqual(real["outcome"], "fails", real)


class Deadlocks(Case):
    def test_a_lost_wake_up_is_a_hang_that_replays(self) -> None:
        found = capture(1, "--trace", "wake_up.trace", program(), "wake_up")
        self.assert_finds(found, "hang", "MISSED WAKE-UP", "VAIN JOIN")
        (seed,) = re.findall(r"--seed (\d+) --runs 1", "\n".join(found["notes"]))
        again = capture(1, "--seed", seed, "--runs", 1, program(), "wake_up")
        self.assert_finds(again, "hang", "MISSED WAKE-UP")
        self.assertEqual(rehearse("replay", "--real", "wake_up.trace")["outcome"], "hangs")
        self.assert_clean(capture(1, "--runs", 3, program(), "wake_up", "fixed"), "passed")

    def test_so_is_a_cycle_through_other_ranks(self) -> None:
        findings = capture(2, program(), "credits")["findings"]
        self.assertEqual({finding["kind"] for finding in findings}, {"hang"})
        self.assertIn(line_of(SOURCE, "// NO CREDIT"), set().union(*map(lines_of, findings)))
        self.assert_clean(capture(2, "--runs", 1, program(), "credits", "fixed"), "passed")

    def test_waiting_for_the_time_or_for_input_is_none(self) -> None:
        self.assert_clean(capture(1, "--runs", 1, program(), "idle"), "passed")


class Values(Case):
    def against(self, flaw: str, *flags: Word, reference: str = REFERENCE) -> Json:
        (SCRATCH / "reference.yaml").write_text(reference, "utf-8")
        return capture(2, "--reference", "reference.yaml", *flags, program(), "values", flaw)

    def test_parts_and_addends_match_eager(self) -> None:
        result = self.against("fixed")
        self.assert_clean(result, "proved")
        checked = result["checked"]
        self.assertEqual(checked["values"]["referenced"], 9)
        self.assertEqual(
            [checked["properties"][kind] for kind in ("ownership", "wrong_value")], ["proved", "sampled"]
        )

    def test_each_flaw_is_found(self) -> None:
        for flaw, kind, marks, words in (
            ("stale", "wrong_value", ["FETCH Y"], "1 of 9 fetched tensors differs"),
            ("copy", "wrong_value", ["VARIABLE"], "differs from another copy"),
            ("size", "wrong_value", ["FETCH Y"], "has 3 bytes"),
            ("outside", "ownership", ["FETCH Y"], "does not lie within f32[3]"),
            ("uncovered", "ownership", ["FETCH Y"], "leave some of f32[3] out"),
            ("intruder", "ownership", ["FETCH TOTAL"], "rank 1 fetches `total` without owning it"),
            ("omitted", "ownership", [], "rank 1 omits a fetch of `y`"),
        ):
            with self.subTest(flaw):
                self.assertIn(words, self.assert_finds(self.against(flaw), kind, *marks)["message"])

    def test_an_unknown_variable_proves_nothing(self) -> None:
        result = self.against("no_variable")
        self.assert_clean(result, "inconclusive")
        self.assertIn("the variable `w` has neither", "\n".join(result["notes"]))
        stated = REFERENCE.replace("shape=[2]", "shape=[2], init=[2.0, k]") + "params: {k: 0.0}\n"
        self.assert_clean(self.against("no_variable", "--set", "k=3.0", reference=stated), "proved")

    def test_a_reference_must_be_a_graph_for_these_ranks(self) -> None:
        (SCRATCH / "reference.yaml").write_text(REFERENCE, "utf-8")
        for ranks, reference, words in (
            (3, "reference.yaml", "give -n 2"),
            (
                2,
                HERE.parents[1] / "scenarios/programs/exchange.yaml",
                "must be a scenario that has a `graph`",
            ),
        ):
            done = run(REHEARSE, "capture", "-n", ranks, "--reference", reference, program(), "values")
            self.assertEqual(done.returncode, 2)
            self.assertIn(words, done.stderr)
