"""Compiled programs on the virtual GPU. The right results come from NVIDIA's documents, not from a GPU."""

import shutil
import unittest
from pathlib import Path

from harness import REHEARSE, SCRATCH, Json, build, capture, line_of, rehearse, run

SOURCE = "gpus.cpp"
NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
TRACE = SCRATCH / "gpus.trace"


def result_of(ranks: int, *arguments: str) -> Json:
    return capture(ranks, "--trace", TRACE, build(SOURCE, "-std=c++20", "-fPIE", "-pie"), *arguments)


def notes_of(result: Json) -> str:
    return "\n".join(result["notes"])


class Case(unittest.TestCase):
    def assert_finds(self, ranks: int, name: str, kind: str, *marks: str) -> Json:
        result = result_of(ranks, name)
        errors = [finding for finding in result["findings"] if finding["severity"] == "error"]
        self.assertEqual({error["kind"] for error in errors}, {kind}, result)
        lines = {place["line"] for place in errors[0]["locations"]}
        self.assertLessEqual({line_of(SOURCE, "// " + mark) for mark in marks}, lines, errors[0])
        return errors[0]

    def assert_mended(self, ranks: int, *names: str) -> None:
        result = result_of(ranks, ",".join(names), "fixed")
        self.assertEqual((result["verdict"], result["findings"]), ("proved", []), result)

    def assert_open(self, result: Json, hang: str, note: str) -> None:
        self.assertEqual((result["verdict"], result["findings"]), ("inconclusive", []), result)
        properties = result["checked"]["properties"]
        self.assertEqual([properties[kind] for kind in ("hang", "mismatch", "race")], [hang, hang, "sampled"])
        self.assertIn(note, notes_of(result))


class Memory(Case):
    RACES = (
        ("host_reads", "DOWNLOAD", "HOST READ"),
        ("host_writes", "UPLOAD", "HOST WRITE"),
        ("managed", "MANAGED SUM", "MANAGED READ"),
        ("pageable", "PAGEABLE", "SUM"),
        ("columns", "COLUMN", "CELL"),
        ("freed", "RELEASE", "AFTER FREEING"),
        ("pool", "POOL USE", "POOL RETURN"),
        ("per_thread", "BLOCKING STREAM", "DEFAULT STREAM"),
        ("between_devices", "ON THE SOURCE", "BETWEEN DEVICES"),
        ("pinned_request", "REQUEST", "DURING IT"),
        ("device_request", "REQUEST", "DURING IT"),
    )

    def test_races(self) -> None:
        for name, *marks in self.RACES:
            with self.subTest(name):
                self.assert_finds(2, name, "race", *marks)

    def test_a_buffer_that_leaves_its_allocation(self) -> None:
        self.assert_finds(2, "too_long", "crash", "SUM")

    def test_nccl_on_ordinary_memory_is_not_proved(self) -> None:
        self.assert_open(result_of(2, "ordinary_memory"), "sampled", "memory that CUDA has not allocated")

    def test_mended(self) -> None:
        self.assert_mended(2, "too_long", *(race[0] for race in self.RACES))


class Waits(Case):
    def test_a_loop_of_polls_is_a_wait(self) -> None:
        self.assert_finds(2, "polls_before_barrier", "hang")

    def test_only_a_blocking_communicator_holds_the_host_as_it_starts(self) -> None:
        self.assert_finds(2, "nonblocking", "hang", "START")

    def test_all_members_make_a_window(self) -> None:
        self.assert_finds(2, "window", "hang", "WINDOW")

    def test_mended(self) -> None:
        self.assert_mended(2, "polls_before_barrier", "nonblocking", "window")

    def test_a_host_function_runs_in_its_stream(self) -> None:
        self.assert_open(result_of(2, "host_function"), "proved", "`host function` at")

    def test_waiting_for_a_slow_host_function_is_no_hang(self) -> None:
        self.assert_open(result_of(2, "slow_host_function"), "proved", "`host function` at")

    def test_nor_is_a_call_that_is_aborted(self) -> None:
        self.assert_open(result_of(2, "aborted"), "sampled", "ncclCommAbort")


class SeveralGpus(Case):
    def test_first_calls_need_a_group(self) -> None:
        self.assertIn("ncclGroupStart", self.assert_finds(1, "ungrouped", "hang", "SUM")["help"])

    def test_so_does_joining(self) -> None:
        self.assert_finds(2, "two_each", "hang", "JOIN")

    def test_counts_must_agree(self) -> None:
        self.assert_finds(1, "unequal", "mismatch", "SUM")

    def test_a_call_on_a_further_gpu_uses_memory(self) -> None:
        self.assert_finds(1, "ring", "race", "FROM THE RING")

    def test_only_the_flow_of_data_orders_gpus(self) -> None:
        self.assert_finds(1, "root_leaves_early", "race", "BEFORE THE CALL", "AFTER THE CALL")

    def test_a_note_says_which_gpu_a_rank_is(self) -> None:
        self.assertIn("rank 2 is GPU 2 of rank 0", notes_of(result_of(1, "unequal")))

    def test_a_thread_leaves_a_call_out(self) -> None:
        self.assert_finds(1, "thread_each", "hang", "SUM")

    def test_mended(self) -> None:
        self.assert_mended(1, "ungrouped", "unequal", "ring", "root_leaves_early", "thread_each")
        self.assert_mended(2, "two_each")


class RealReplays(Case):
    def test_hangs_happen(self) -> None:
        for ranks, name, mark in (2, "sends_first", "AFTER THE EXCHANGE"), (1, "ungrouped", "SUM"):
            with self.subTest(name):
                self.assert_finds(ranks, name, "hang")
                real = rehearse("replay", "--real", TRACE)
                self.assertEqual(real["outcome"], "hangs", real)
                self.assertEqual(real["ranks"][0]["line"], line_of(SOURCE, "// " + mark))

    def test_mended_programs_end(self) -> None:
        """A trace of a hang holds every call until its partners come, which must not stop a right program."""
        script = SCRATCH / "start"
        program = build(SOURCE, "-std=c++20", "-fPIE", "-pie")
        script.write_text(f"#!/bin/sh\nexec {program} sends_first\n")
        script.chmod(0o700)
        self.assertEqual(capture(2, "--trace", TRACE, script)["verdict"], "violated")
        script.write_text(f"#!/bin/sh\nexec {program} sends_first,host_reads,two_each fixed\n")
        self.assertEqual(rehearse("replay", "--real", TRACE)["outcome"], "ends_well")


class Threads(Case):
    def test_taking_turns_does_not_order_streams(self) -> None:
        for name in "turns_by_barrier", "turns_by_flag":
            with self.subTest(name):
                self.assert_finds(1, name, "race", "FIRST THREAD", "SECOND THREAD")

    def test_a_barrier_orders_threads(self) -> None:
        self.assert_mended(1, "turns_by_barrier")
        self.assert_finds(1, "send_before_barrier", "hang", "BEFORE THE BARRIER")

    def test_an_order_that_leaves_no_record_is_no_error_and_no_proof(self) -> None:
        self.assert_open(result_of(1, "turns_by_flag", "fixed"), "sampled", "two threads use the same memory")


class Kernels(Case):
    REACHES = (
        ("kernel_of_unknown_form", "plain"),
        ("kernel_beside_call", "fill"),
        ("kernel_with_table", "each"),
        ("kernel_with_variable", "idle"),
    )

    def test_what_a_kernel_may_share_is_no_error_and_no_proof(self) -> None:
        for name, kernel in self.REACHES:
            with self.subTest(name):
                self.assert_open(result_of(1, name), "proved", f"`{kernel}` at")

    def test_what_it_cannot_share_is_proved(self) -> None:
        self.assert_mended(2, *(reach[0] for reach in self.REACHES))

    def test_faults_beside_it_are_found(self) -> None:
        self.assert_finds(2, "kernel_then_mismatch", "mismatch", "SUM")
        self.assert_finds(2, "kernel_then_race", "race", "STAGING", "STAGED CALL")

    def test_so_is_a_fault_that_comes_with_any_values(self) -> None:
        self.assert_finds(2, "values_then_hang", "hang", "COMPUTED MESSAGE")

    def test_but_not_one_that_changes_with_them(self) -> None:
        self.assert_open(result_of(2, "values_count"), "sampled", "other values went otherwise")

    def test_the_run_that_proves_the_least_counts(self) -> None:
        result = result_of(3, "kernel_after_a_choice")
        self.assertEqual(result["checked"]["runs"], 2)
        self.assert_open(result, "proved", "`fill` at")
        self.assert_mended(3, "kernel_after_a_choice")

    def test_its_values_are_not_trusted(self) -> None:
        note = f"{SOURCE}:{line_of(SOURCE, '// GET')} rank 1 got wrong values in place of those from `fill`"
        self.assert_open(result_of(2, "values_shown"), "proved", note)
        for ranks, name in (2, "values_checked"), (2, "values_steer"), (3, "values_passed_on"):
            with self.subTest(name):
                self.assert_open(result_of(ranks, name), "sampled", note)


@unittest.skipUnless(
    NVCC and (Path(NVCC).resolve().parents[1] / "include/nccl.h").exists(), "needs nvcc and NCCL"
)
class Nvcc(Case):
    def program(self) -> Path:
        libraries = Path(str(NVCC)).parents[1] / "lib"
        return build("kernels.cu", f"-L{libraries}", f"-Xlinker=-rpath={libraries}", "-lnccl", compiler=NVCC)

    def test_the_static_runtime_is_served_and_structs_are_read(self) -> None:
        self.assertEqual(capture(1, self.program())["verdict"], "proved")
        result = capture(1, self.program(), "share")
        self.assert_open(result, "proved", f"kernels.cu:{line_of('kernels.cu', '// CLEAR')} can reach")
        self.assertIn(f"kernels.cu:{line_of('kernels.cu', '// SCALE')}", notes_of(result))

    def test_a_stripped_program_is_told_what_to_do(self) -> None:
        run("strip", "-o", SCRATCH / "stripped", self.program())
        done = run(REHEARSE, "capture", "-n", 1, SCRATCH / "stripped")
        self.assertEqual(done.returncode, 2)
        self.assertIn("-cudart shared", done.stderr)
