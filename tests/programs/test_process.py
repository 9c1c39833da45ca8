"""What the recorder knows of a process: its stacks, its threads and its end."""

import shutil
import unittest
from pathlib import Path

from harness import HERE, REHEARSE, SCRATCH, Word, build, capture, line_of, run

SOURCE = "process.cpp"


def program(*flags: str) -> Path:
    return build(SOURCE, "-DOMPI_SKIP_MPICXX", "-pthread", *flags)


def report(ranks: int, *words: Word) -> str:
    return run(REHEARSE, "capture", "-n", ranks, *words).stdout


class Stacks(unittest.TestCase):
    def test_a_wrapper_that_two_lines_call_has_two_stacks(self) -> None:
        for flags in (), ("-O2",):
            text = report(2, program(*flags), "twice")
            self.assertIn(f"--> {HERE / SOURCE}:{line_of(SOURCE, 'IN WRAPPER')}:", text)
            self.assertIn(f"`send_twice` ({HERE / SOURCE}:{line_of(SOURCE, 'SECOND CALL')})", text)

    def test_inlined_code_has_the_users_innermost_line(self) -> None:
        text = report(2, program("-O2"), "algorithm")
        self.assertIn(f"{HERE / SOURCE}:{line_of(SOURCE, 'IN LAMBDA')}:", text)
        self.assertIn("// IN LAMBDA", text)
        self.assertNotIn("/usr/", text)

    def test_without_debug_information_places_are_addresses(self) -> None:
        plain = shutil.copy(program(), SCRATCH / "plain")
        run("strip", "--strip-debug", plain)
        text = report(2, plain, "places")
        self.assertRegex(text, r"(?s)--> (plain\+0x\w+) in receive_in_two_places: .*--> (?!\1)plain\+0x")
        self.assertNotRegex(text, r"line 0|:0\b")

    def test_python_has_its_own_frames(self) -> None:
        (SCRATCH / "sends.py").write_text(
            "from mpi4py import MPI\ndef stop():\n    MPI.COMM_WORLD.Abort(3)\nstop()\n"
        )
        text = report(1, "/usr/bin/python3", "sends.py")
        self.assertIn("--> sends.py:3:5", text)
        self.assertIn("3 |     MPI.COMM_WORLD.Abort(3)", text)
        self.assertIn("called from `<module>` (sends.py:4)", text)


class Ends(unittest.TestCase):
    def test_each_failure_has_its_cause_and_its_line(self) -> None:
        result = capture(4, program(), "fail")
        causes = {
            "EXIT": "status 7",
            "AT ONCE": "status 8",
            "ABORT": "Aborted",
            "FAULT": "Segmentation fault",
        }
        messages = {found["locations"][0]["line"]: found["message"] for found in result["findings"]}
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
