"""The preloaded layer over MPI: it changes no result, records each call, and obeys the search."""

import json
import os
import tempfile
import unittest
from pathlib import Path

from harness import HERE, ON_THIS_MACHINE, SCRATCH, Json, Word, build, capture, line_of, mpi_tool, run

CASES = "layer_cases.c"


def new_outcomes() -> Path:
    return Path(tempfile.mkdtemp(dir=SCRATCH), "outcomes")


def capture_case(ranks: int, case: str) -> Json:
    return capture(ranks, build(CASES, "-pthread"), case)


class LayerTest(unittest.TestCase):
    def proved_outcomes(self, ranks: int, *words: Word) -> list[str]:
        """What each run of the search has seen."""
        outcomes = new_outcomes()
        result = capture(ranks, *words, env={"OUTCOMES": str(outcomes)})
        self.assertEqual(result["verdict"], "proved", result)
        return outcomes.read_text("utf-8").split()

    def assert_found(self, result: Json, kinds: set[str], mark: str) -> None:
        self.assertEqual(result["verdict"], "violated", result)
        found = [finding for finding in result["findings"] if finding["kind"] in kinds]
        self.assertIn(f'"line": {line_of(CASES, mark)}', json.dumps(found))


class SameResults(LayerTest):
    def assert_same_results(self, source: str) -> None:
        plain = new_outcomes()
        done = run(
            mpi_tool("mpiexec"), "-n", 3, build(source), env=ON_THIS_MACHINE | {"OUTCOMES": str(plain)}
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(self.proved_outcomes(3, build(source)), plain.read_text("utf-8").split() * 2)

    def test_messages_and_datatypes(self) -> None:
        self.assert_same_results("layer_messages.c")

    def test_collectives_and_communicators(self) -> None:
        self.assert_same_results("layer_collectives.c")

    def test_waits_tests_and_probes(self) -> None:
        # Each of these has several outcomes, and those of one run multiply.
        for ways in ((0, 2, 6), (1, 5, 7), (3, 8), (4,)):
            with self.subTest(ways):
                self.assertGreater(len(self.proved_outcomes(2, build("layer_messages.c"), *ways)), 1)

    def test_threads_wait_at_once(self) -> None:
        result = capture_case(2, "threads")
        self.assertEqual(result["findings"], [])
        self.assertIn(result["verdict"], ("proved", "inconclusive"))


class Bindings(LayerTest):
    def test_fortran(self) -> None:
        program = build("layer_bindings.f90")
        self.assertEqual(capture(2, program)["verdict"], "proved")
        for binding in ("header", "module", "f08"):
            with self.subTest(binding):
                result = capture(2, program, binding)
                self.assertEqual({finding["kind"] for finding in result["findings"]}, {"mismatch"})

    @unittest.skipIf("REHEARSE_TEST_MPI" in os.environ, "the system's mpi4py is built for the system's MPI")
    def test_mpi4py(self) -> None:
        result = capture(3, "/usr/bin/python3", HERE / "layer_objects.py")
        self.assertEqual(result["verdict"], "proved", result)


class Picks(LayerTest):
    def test_each_answer_is_forced(self) -> None:
        for case in ("first_by_wait", "first_by_test", "first_by_probe", "cancelling", "two_sides"):
            with self.subTest(case):
                self.assertEqual(set(self.proved_outcomes(3, build(CASES, "-pthread"), case)), {"1", "2"})

    def test_a_broadcast_needs_only_its_root(self) -> None:
        outcomes = self.proved_outcomes(4, build(CASES, "-pthread"), "past_a_broadcast")
        self.assertEqual(set(outcomes), {"1", "2"})


class Faults(LayerTest):
    def test_returned_errors_stay_returned(self) -> None:
        result = capture_case(2, "returned_errors")
        self.assertEqual(result["verdict"], "proved", result)

    def test_a_program_without_a_message_is_proved(self) -> None:
        self.assertEqual(capture_case(2, "nothing")["verdict"], "proved")

    def test_fatal_error_has_its_line_and_text(self) -> None:
        result = capture_case(2, "fatal_error")
        self.assertIn("invalid rank", json.dumps(result["findings"]).lower())
        self.assertIn(f'"line": {line_of(CASES, "no such rank")}', json.dumps(result["findings"]))

    def test_truncated_wildcard_names_its_sender(self) -> None:
        self.assert_found(capture_case(2, "truncation"), {"mismatch"}, "too long")

    def test_finalize_does_not_wait_for_a_lost_message(self) -> None:
        self.assert_found(capture_case(2, "unreceived"), {"hang", "mismatch"}, "never received")

    def test_sides_that_name_different_roots(self) -> None:
        self.assert_found(capture_case(3, "wrong_root_across"), {"mismatch"}, "not the root")

    def test_a_collective_over_stack_and_heap_works_unwatched(self) -> None:
        result = capture_case(2, "far_apart")
        self.assertEqual((result["findings"], result["checked"]["properties"]["race"]), ([], "sampled"))

    def test_a_rank_that_leaves_without_finalize(self) -> None:
        (finding,) = capture_case(2, "leaves_early")["findings"]
        self.assertEqual((finding["kind"], finding["culprits"]), ("crash", [1]))
        self.assertIn("MPI_Finalize", finding["message"])

    def test_a_freed_receive_that_nothing_follows(self) -> None:
        self.assert_found(capture_case(2, "frees_a_receive"), {"mismatch"}, "freed in flight")

    def test_endless_polling_is_a_hang(self) -> None:
        self.assert_found(capture_case(2, "polls_for_ever"), {"hang"}, "polls for ever")

    def test_what_is_not_followed_is_named(self) -> None:
        result = capture_case(2, "gaps")
        self.assertEqual(result["verdict"], "inconclusive", result)
        for function in ("MPI_File_open", "MPI_Put"):
            self.assertIn(function, json.dumps(result))


if __name__ == "__main__":
    unittest.main()
