"""The example runtime is right, and the bugs that OneFlow had are found in copies of it."""

import functools
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import HERE, ON_THIS_MACHINE, SCRATCH, Json, capture, mpi_tool, run

ROOT = HERE.parents[1]
EXAMPLE = ROOT / "examples/runtime"
SOURCES = ("actors.cpp", "session.cpp", "pipeline.cpp")


@functools.cache
def compiled(name: str, text: str) -> Path:
    source = Path(tempfile.mkdtemp(dir=SCRATCH), name)
    source.write_text(text, "utf-8")
    flags = ["-std=c++20", "-g", "-DOMPI_SKIP_MPICXX", f"-I{EXAMPLE}", f"-I{ROOT / 'api/include'}"]
    subprocess.run([mpi_tool("mpicxx"), *flags, "-c", source], check=True, cwd=source.parent)
    return source.with_suffix(".o")


class Copy:
    """The example, with one piece of text replaced."""

    def __init__(self, old: str = "", new: str = "") -> None:
        self.texts = {name: (EXAMPLE / name).read_text("utf-8") for name in SOURCES}
        assert not old or sum(text.count(old) for text in self.texts.values()) == 1, old
        self.texts = {name: text.replace(old, new) for name, text in self.texts.items()}
        self.program = Path(tempfile.mkdtemp(dir=SCRATCH), "pipeline")
        objects = [compiled(name, text) for name, text in self.texts.items()]
        subprocess.run([mpi_tool("mpicxx"), "-pthread", *objects, "-o", self.program], check=True)

    def check(self, runs: int) -> Json:
        return capture(3, "--runs", runs, "--reference", EXAMPLE / "pipeline.yaml", self.program)

    def marks_of(self, finding: Json) -> set[str]:
        """The macro on each of the finding's lines in the program."""
        places = [(Path(place["file"]).name, place["line"]) for place in finding["locations"]]
        lines = [self.texts[name].splitlines()[line - 1] for name, line in places if name in self.texts]
        return {"REHEARSE_" + line.partition("REHEARSE_")[2].partition("(")[0] for line in lines}


class Example(unittest.TestCase):
    def assert_passes_natively(self, copy: Copy) -> None:
        done = run(mpi_tool("mpiexec"), "-n", 3, copy.program, env=ON_THIS_MACHINE)
        self.assertEqual((done.returncode, done.stdout.count("right")), (0, 3), done)

    def finding_in(self, copy: Copy, kind: str, *marks: str) -> Json:
        """It must not need a lucky order."""
        result = copy.check(runs=1)
        found = [
            one for one in result["findings"] if one["kind"] == kind and copy.marks_of(one) == set(marks)
        ]
        self.assertTrue(found, result)
        return dict(found[0])

    def test_it_is_right(self) -> None:
        copy = Copy()
        self.assert_passes_natively(copy)
        result = copy.check(runs=6)
        self.assertEqual((result["verdict"], result["findings"]), ("passed", []), result)
        for kind in "hang", "race", "tick_order", "ownership", "wrong_value":
            self.assertEqual(result["checked"]["properties"][kind], "sampled")
        self.assertEqual(result["checked"]["values"]["referenced"], 16)

    def test_an_output_that_is_not_ordered_before_the_finish(self) -> None:
        copy = Copy(
            "if (plan_[id].rank == rank)",
            'if (plan_[id].rank == rank && !plan_[id].name.starts_with("fetch"))',
        )
        self.assert_passes_natively(copy)
        finding = self.finding_in(copy, "tick_order", "REHEARSE_SINK_TICK", "REHEARSE_FETCH_PART")
        self.assertEqual(finding["culprits"], [1, 2])

    def test_a_callback_for_a_rank_that_holds_no_part(self) -> None:
        copy = Copy("is_here = holds(tensor, rank_);", "is_here = true;")
        self.assert_passes_natively(copy)
        finding = self.finding_in(copy, "ownership", "REHEARSE_HOLDS")
        self.assertRegex(finding["message"], "rank 0 is taken to hold a part of `scores`, but it holds none")

    def test_an_empty_part_that_is_taken_for_an_absent_one(self) -> None:
        copy = Copy("tensor.part_on(rank).has_value()", "tensor.part_on(rank).value_or(Part{}).shape[1] > 0")
        self.assert_passes_natively(copy)
        finding = self.finding_in(copy, "ownership", "REHEARSE_HOLDS")
        self.assertEqual(finding["message"], "rank 2 is taken to hold no part of `value`, but it holds one")

    def test_an_output_that_does_not_wait_for_its_ranks_launch(self) -> None:
        copy = Copy("{producer, source_ticks_[rank]}", "{producer}")
        self.assertIn("tick_order", [finding["kind"] for finding in copy.check(runs=1)["findings"]])

    def test_a_slot_that_is_written_without_its_credit(self) -> None:
        copy = Copy("slots.at(step % depth)", "slots.at(0)")
        self.finding_in(copy, "race", "REHEARSE_WRITE", "REHEARSE_READ")
