"""Buffers in flight: each use of a pending byte is found at its line, and no use of a neighbour is."""

import platform
import unittest
from pathlib import Path

from harness import Json, build, capture, line_of

LEGAL = "neighbours other_column strings large_neighbour system_calls children signals heap same_results"
# Each fault, and what its report says of the access.
FAULTS = {
    "same_value": "writes byte 0",
    "last_byte": "reads byte 0",
    "own_column": "reads byte 32",
    "copied": "reads byte 0",
    "measured": "reads byte 0",
    "written_out": "reads byte 0",
    "freed": "frees byte 0",
    "moved": "frees byte 0",
    "unmapped": "frees byte 0",
    "on_thread": "reads byte 0",
    "after_printing": "reads byte 0",
    "after_stencil": "reads byte 31,744",
    "given_to_call": "byte 4",
}
LEVELS = ("-O0", "-O2")


def program(level: str = "-O0") -> Path:
    return build("buffers.c", level, "-fopenmp", "-lm")


def labels_by_line(result: Json) -> dict[int, str]:
    first_places = (finding["locations"][0] for finding in result["findings"])
    return {place["line"]: place["label"] for place in first_places}


@unittest.skipUnless(platform.machine() == "x86_64", "elsewhere buffers are only compared")
class Buffers(unittest.TestCase):
    def test_a_program_works_beside_its_buffers_and_is_watched_throughout(self) -> None:
        for level in LEVELS:
            with self.subTest(level):
                result = capture(1, program(level), *LEGAL.split())
                self.assertEqual(result["checked"]["properties"]["race"], "proved", result)

    def test_threads_work_beside_a_buffer(self) -> None:
        result = capture(1, program(), "threads", "parallel_loop", "thread_local_buffer")
        self.assertEqual((result["verdict"], result["findings"]), ("proved", []), result)

    def test_each_use_is_found_at_its_line_and_byte(self) -> None:
        for level in LEVELS:
            with self.subTest(level):
                labels = labels_by_line(capture(1, program(level), *FAULTS))
                lines = {line_of("buffers.c", f"// {name}:"): name for name in FAULTS}
                self.assertCountEqual(labels, lines)
                for line, name in lines.items():
                    self.assertIn(FAULTS[name], labels[line], name)

    def test_a_buffer_that_costs_too_much_is_compared_at_its_wait(self) -> None:
        result = capture(1, program(), "beside_busy_loop")
        self.assertEqual([finding["kind"] for finding in result["findings"]], ["race"])
        self.assertIn("could not be watched", " ".join(result["notes"]))

    def test_a_crash_beside_a_buffer_is_the_programs_own(self) -> None:
        result = capture(1, program(), "crash")
        self.assertEqual(list(labels_by_line(result)), [line_of("buffers.c", "// crash:")], result)

    def test_fortran_with_code_on_the_protected_stack(self) -> None:
        fortran = build("buffers.f90", "-Wl,-z,execstack")
        self.assertEqual(capture(1, fortran)["checked"]["properties"]["race"], "proved")
        self.assertEqual(
            list(labels_by_line(capture(1, fortran, "early"))),
            [line_of("buffers.f90", "! early:")],
        )
