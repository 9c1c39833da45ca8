"""How `capture` and `replay --real` find, start, watch and end a program."""

import json
import os
import signal
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path

from harness import (
    ON_THIS_MACHINE,
    REHEARSE,
    SCRATCH,
    Json,
    Word,
    build,
    capture,
    line_of,
    mpi_tool,
    rehearse,
    result_of,
    run,
)


def is_alive(process: int) -> bool:
    return Path("/proc", str(process), "fd/1").exists()


def lines_in(result: Json) -> set[int]:
    return {location["line"] for finding in result["findings"] for location in finding["locations"]}


def kinds_in(result: Json) -> list[str]:
    return [finding["kind"] for finding in result["findings"]]


class Launch(unittest.TestCase):
    """Each test must leave no process and no file."""

    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=SCRATCH))
        self.processes = self.folder / "processes"
        self.temporary = self.folder / "tmp"
        self.temporary.mkdir()
        self.env = {"TMPDIR": str(self.temporary), "XDG_CACHE_HOME": str(self.folder / "cache")}

    def tearDown(self) -> None:
        self.assertEqual(self.leftovers(), [])

    def leftovers(self) -> list[int | Path]:
        processes = self.processes.read_text().split() if self.processes.exists() else []
        return [*filter(is_alive, map(int, processes)), *self.temporary.glob("rehearse*")]

    def program(self, mode: str, *more: Word) -> list[Word]:
        return [build("launch.c"), mode, self.processes, *more]

    def start(self, *words: Word) -> "subprocess.Popen[str]":
        process = subprocess.Popen(
            [REHEARSE, *map(str, words)],
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def wait_until(self, holds: Callable[[], object]) -> None:
        deadline = time.monotonic() + 60
        while not holds() and time.monotonic() < deadline:
            time.sleep(0.02)

    def script(self, text: str) -> Path:
        path = self.folder / "script"
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def assert_refused(self, result: Json, status: int, cause: str) -> None:
        self.assertIn(cause, result["error"]["message"])
        self.assertEqual(result["status"], status)


class OwnLauncher(Launch):
    def test_output_goes_to_standard_error_and_arguments_arrive_whole(self) -> None:
        result = capture(2, *self.program("daemon", ":", "-n", "a b"), env=self.env)
        self.assertEqual(result["verdict"], "proved")
        self.assertCountEqual(result["stderr"].splitlines(), [f"rank {r} has 5 arguments" for r in (0, 1)])

    def test_every_run_reads_the_same_input_and_only_the_first_prints(self) -> None:
        numbers = range(40_000)  # More than a pipe holds.
        result = capture(3, *self.program("read"), stdin=" ".join(map(str, numbers)), env=self.env)
        self.assertEqual((result["verdict"], result["checked"]["runs"]), ("proved", 2))
        self.assertEqual(Path(f"{self.processes}.first").read_text().split(), [str(sum(numbers))] * 2)
        self.assertEqual(Path(f"{self.processes}.others").read_text().split(), ["0"] * 4)
        self.assertEqual(result["stderr"].count("rank 0 has"), 1)

    def test_a_crash_is_one_finding_whether_the_others_wait_or_not(self) -> None:
        for mode in ("abort", "abandon"):
            result = capture(2, *self.program(mode), env=self.env)
            self.assertEqual(
                (kinds_in(result), lines_in(result)), (["crash"], {line_of("launch.c", "ABORTS")})
            )
            self.assertNotIn("mpiexec", result["stderr"])

    def test_a_hang_is_seen_long_before_the_timeout(self) -> None:
        result = capture(2, "--timeout", 1000, *self.program("hang"), env=self.env)
        self.assertEqual((kinds_in(result), lines_in(result)), (["hang"], {line_of("launch.c", "HANGS")}))
        self.assertIn("rank 1 has", result["stderr"])

    def test_a_rank_that_only_takes_long_is_no_hang(self) -> None:
        result = capture(2, "--timeout", 1.5, *self.program("sleep"), env=self.env)
        self.assertEqual((result["verdict"], result["findings"]), ("inconclusive", []))
        self.assertIn("no rank made a call for 1.5 s", " ".join(result["notes"]))

    def sleeping_capture(self) -> "subprocess.Popen[str]":
        process = self.start("capture", "--json", *self.program("sleep"))
        assert process.stderr
        self.assertIn("sleeping\n", iter(process.stderr.readline, ""))
        return process

    def test_what_was_recorded_before_ctrl_c_is_checked(self) -> None:
        process = self.sleeping_capture()
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=60)[0])
        self.assertEqual(process.returncode, 3)
        self.assertIn("interrupted", " ".join(result["notes"]))

    def test_nothing_outlives_a_killed_capture(self) -> None:
        self.sleeping_capture().kill()
        self.wait_until(lambda: not self.leftovers())

    def test_a_wrapper_in_path_keeps_the_users_preload(self) -> None:
        self.script('echo "$LD_PRELOAD $LOCAL_RANK"; "$@"')
        env = self.env | {"PATH": f"{self.folder}:{os.environ['PATH']}", "LD_PRELOAD": "libm.so.6"}
        result = capture(2, "--nodes", 2, "script", *self.program("well"), env=env)
        self.assertEqual(result["verdict"], "proved")
        self.assertGreaterEqual(result["stderr"].count(".so:libm.so.6 0\n"), 2)

    def test_the_users_path_comes_first(self) -> None:
        self.script('echo "[$PATH]"; "$@"')
        path = f"{self.folder}:{os.environ['PATH']}"
        result = capture(1, "script", *self.program("well"), env=self.env | {"PATH": path})
        self.assertIn(f"[{path}]", result["stderr"])

    def test_a_program_with_address_sanitizer(self) -> None:
        program = build("launch.c", "-fsanitize=address")
        env = self.env | {"ASAN_OPTIONS": "detect_leaks=0"}  # MPI has some.
        self.assertEqual(capture(2, program, "well", self.processes, env=env)["verdict"], "proved")


class Refusals(Launch):
    def test_what_cannot_be_started(self) -> None:
        self.assert_refused(capture(2, "no-such-solver"), 2, "there is no such program in PATH")
        self.assert_refused(capture(2, self.folder), 2, "not a file")
        self.script("true").chmod(0o644)
        self.assert_refused(capture(2, self.folder / "script"), 2, "not executable")

    def test_a_program_that_records_nothing(self) -> None:
        self.assert_refused(capture(2, "true", env=self.env), 2, "true made no call of MPI, CUDA or NCCL")
        self.assert_refused(
            capture(1, *self.program("usage"), env=self.env), 2, "rank 0 died (exit status 5)"
        )

    def compiled(self, name: str, source: str, *flags: Word) -> Path:
        command = ["cc", "-xc", "-", "-xnone", "-o", self.folder / name, *map(str, flags)]
        subprocess.run(command, input=source, text=True, check=True)
        return self.folder / name

    def test_static_linking(self) -> None:
        whole = self.compiled("whole", "int main() {}", "-static")
        self.assert_refused(capture(2, whole), 2, "it is linked statically")
        inside = self.compiled("inside", "int PMPI_Init() { return 0; } int main() {}")
        self.assert_refused(capture(2, inside), 2, "its MPI is linked statically")

    def test_another_mpi_and_a_missing_library(self) -> None:
        library = self.compiled("libmpi.so.99", "void f() {}", "-shared", "-Wl,-soname,libmpi.so.99")
        program = self.compiled("other", "void f(); int main() { f(); }", library)
        self.assert_refused(capture(2, program), 2, "it needs libmpi.so.99")
        result = capture(2, program, env={"LD_LIBRARY_PATH": str(self.folder)})
        self.assert_refused(result, 4, f"uses the MPI in {library.resolve()}")
        self.assert_refused(result, 4, "-DREHEARSE_MPI_COMPILERS=")

    def test_a_launcher_that_fails_is_quoted(self) -> None:
        env = self.env | {"REHEARSE_MPIRUN": str(self.script("echo no slots; exit 1"))}
        self.assert_refused(capture(2, *self.program("well"), env=env), 4, "it said: no slots")

    def test_flags_of_scripts(self) -> None:
        for flag in (["--eager"], ["--shapes-only"], ["--python", "python3"], ["--backend", "gloo"]):
            self.assert_refused(capture(2, *flag, "true"), 2, f"{flag[0]} is only for a PyTorch script")
        self.assert_refused(capture(2, "--gpus", 2, "train.py"), 2, "--gpus is not for a PyTorch script")


class UsersLauncher(Launch):
    def under_mpirun(self, ranks: int, *words: Word, stdin: str = "") -> Json:
        command: list[Word] = [mpi_tool("mpiexec"), "-n", ranks, REHEARSE, "capture", "--json", *words]
        return result_of(run(*command, stdin=stdin, env=self.env | ON_THIS_MACHINE))

    def test_later_runs_follow_the_users_job(self) -> None:
        result = self.under_mpirun(3, *self.program("read"), stdin="1 2 3")
        self.assertEqual((result["status"], result["verdict"], result["checked"]["runs"]), (0, "proved", 2))
        self.assertEqual(Path(f"{self.processes}.first").read_text().split(), ["6", "6"])
        self.assertIn("rank 2 has", result["stderr"])

    def test_a_crash_and_a_hang(self) -> None:
        for mode, kind, mark in (("abort", "crash", "ABORTS"), ("hang", "hang", "HANGS")):
            result = self.under_mpirun(2, *self.program(mode))
            self.assertEqual((result["status"], kinds_in(result)), (1, [kind]))
            self.assertEqual(lines_in(result), {line_of("launch.c", mark)})

    def test_the_status_is_rank_zeros_although_ranks_were_killed(self) -> None:
        self.assertEqual(self.under_mpirun(2, "--timeout", 1.5, *self.program("sleep"))["status"], 3)

    def test_an_error_is_said_once(self) -> None:
        for words, cause in ((["-n", "3", "true"], "leave -n out"), (["--colour", "true"], "no option")):
            result = self.under_mpirun(2, *words)
            self.assert_refused(result, 2, cause)
            self.assertEqual(result["stderr"].count(cause), 1)


class RealReplay(Launch):
    def trace_of(self, ranks: int, *program: Word) -> Path:
        trace = self.folder / "found.trace"
        self.assertEqual(capture(ranks, "--trace", trace, *program, env=self.env)["status"], 1)
        return trace

    def test_it_really_hangs_until_it_is_mended(self) -> None:
        mended = self.folder / "mended"
        trace = self.trace_of(2, *self.program("swap", mended))
        result = rehearse("replay", "--real", trace, env=self.env)
        self.assertEqual((result["status"], result["outcome"], kinds_in(result)), (1, "hangs", ["hang"]))
        self.assertEqual(result["findings"][0]["message"], "ranks 0 and 1 wait for each other")
        waits = ("waits", line_of("launch.c", "SENDS FIRST"))
        self.assertEqual([(rank["state"], rank["line"]) for rank in result["ranks"]], [waits] * 2)
        self.assertCountEqual(
            [str(rank["pid"]) for rank in result["ranks"]], self.processes.read_text().split()[-2:]
        )
        self.assertIn(f"in {SCRATCH.resolve()}: {build('launch.c')} swap", result["stderr"])

        mended.touch()
        result = rehearse("replay", "--real", trace, env=self.env)
        self.assertEqual((result["status"], result["outcome"], result["findings"]), (0, "ends_well", []))

    def test_waiting_for_a_forced_answer_is_no_hang(self) -> None:
        changed = self.folder / "changed"
        trace = self.trace_of(3, *self.program("order", changed))
        changed.touch()
        result = rehearse("replay", "--real", "--timeout", 2, trace, env=self.env)
        self.assertEqual((result["status"], result["outcome"], result["findings"]), (3, "stopped", []))

    def test_a_rank_that_fails_by_order_is_held(self) -> None:
        process = self.start("replay", "--json", "--real", "--hold", self.trace_of(3, *self.program("order")))
        assert process.stdout
        result = json.loads(process.stdout.readline())
        first = result["ranks"][0]
        self.assertEqual((result["outcome"], result["held"]), ("fails", True))
        self.assertEqual((first["state"], first["line"]), ("failed", line_of("launch.c", "BY ORDER")))
        self.assertTrue(all(is_alive(rank["pid"]) for rank in result["ranks"]))
        process.send_signal(signal.SIGINT)
        self.assertEqual((process.communicate(timeout=60)[0], process.returncode), ("", 1))
