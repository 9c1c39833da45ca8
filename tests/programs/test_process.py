"""What the recorder knows of a process: its stacks, its threads and its end."""

import shutil
import unittest
from pathlib import Path

from harness import HERE, REHEARSE, SCRATCH, Json, build, capture, line_of, run

SOURCE = "process.cpp"


def program(*flags: str) -> Path:
    return build(SOURCE, "-DOMPI_SKIP_MPICXX", "-pthread", *flags)


def stack_of(result: Json) -> list[tuple[str, int]]:
    (finding,) = result["findings"]
    return [(frame["function"], frame["line"]) for frame in finding["stack"]]


class Stacks(unittest.TestCase):
    def test_a_wrapper_that_two_lines_call_has_two_stacks(self) -> None:
        for flags in (), ("-O2",):
            stack = stack_of(capture(2, program(*flags), "twice"))
            self.assertEqual([function for function, _ in stack], ["main", "exchange_twice", "exchange"])
            self.assertEqual(stack[1][1], line_of(SOURCE, "SECOND EXCHANGE"))
            self.assertEqual(stack[2][1], line_of(SOURCE, "IN EXCHANGE"))

    def test_inlined_code_has_the_users_innermost_line(self) -> None:
        report = run(REHEARSE, "capture", "-n", 2, program("-O2"), "algorithm").stdout
        self.assertIn(f"{HERE / SOURCE}:{line_of(SOURCE, 'IN LAMBDA')}:", report)
        self.assertIn("// IN LAMBDA", report)
        self.assertNotIn("/usr/", report)

    def test_without_debug_information_places_are_addresses(self) -> None:
        plain = shutil.copy(program(), SCRATCH / "plain")
        run("strip", "--strip-debug", plain)
        report = run(REHEARSE, "capture", "-n", 2, plain, "places").stdout
        self.assertRegex(report, r"(?s)--> (plain\+0x\w+) in receive_in_two_places: .*--> (?!\1)plain\+0x")
        self.assertNotRegex(report, r"line 0|:0\b")

    def test_python_has_its_own_frames(self) -> None:
        (SCRATCH / "waits.py").write_text(
            "from mpi4py import MPI\n"
            "def wait():\n"
            "    MPI.COMM_WORLD.recv(source=1 - MPI.COMM_WORLD.rank)\n"
            "wait()\n"
        )
        result = capture(2, "/usr/bin/python3", "waits.py")
        self.assertEqual(stack_of(result), [("<module>", 4), ("wait", 3)])
        self.assertEqual(result["findings"][0]["file"], "waits.py")


class Ends(unittest.TestCase):
    def test_each_failure_has_its_cause_and_its_line(self) -> None:
        result = capture(4, program(), "fail")
        causes = {"EXIT": "status 7", "AT ONCE": "status 8", "ABORT": "Aborted", "FAULT": "Segmentation fault"}
        messages = {finding["line"]: finding["message"] for finding in result["findings"]}
        for mark, cause in causes.items():
            self.assertIn(cause, messages[line_of(SOURCE, f"// {mark}")])

    def test_children_end_nothing_and_destructors_may_call(self) -> None:
        result = capture(2, "sh", "-c", f"/bin/true; {program()} children; /bin/true")
        self.assertEqual(result["verdict"], "proved", result)

    def test_a_second_process_that_calls_is_a_gap(self) -> None:
        result = capture(1, "sh", "-c", f"{program()}; {program()} 2>/dev/null; true")
        self.assertEqual(result["verdict"], "inconclusive", result)
        self.assertIn("in a second process", str(result["notes"]))


class Threads(unittest.TestCase):
    def test_starts_and_joins_order_calls(self) -> None:
        self.assertEqual(capture(2, program(), "joined")["verdict"], "proved")
        self.assertNotEqual(capture(1, program(), "unordered")["verdict"], "proved")

    def test_a_thread_that_joins_a_stuck_one_is_stuck(self) -> None:
        (finding,) = capture(2, "--timeout", 600, program(), "stuck")["findings"]
        self.assertEqual(finding["kind"], "hang")

    def test_a_thread_that_has_yet_to_call_is_waited_for(self) -> None:
        self.assertEqual(capture(2, program(), "late")["findings"], [])
