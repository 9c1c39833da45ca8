"""What the command line shows: on a terminal, in a pipe, and for a bad option."""

import json
import re
from itertools import pairwise

from program import DUMPS, HANG, PIPELINE, ROOT, ProgramTest


def timeline_in(text: str) -> list[str]:
    return re.findall(r"^rank \d+ .*\|.*$", text, re.M)


class Colour(ProgramTest):
    def test_only_a_terminal_that_wants_it_gets_it(self) -> None:
        for words in (
            ["check", HANG],
            ["test", HANG],
            ["diagnose", DUMPS / "json"],
            ["check", "absent.yaml"],
        ):
            with self.subTest(words):
                coloured = self.on_terminal(*words)
                plain = self.on_terminal(*words, NO_COLOR="1")
                self.assertNotEqual(coloured, plain)
                self.assertEqual(re.sub(r"\x1b\[[0-9;]*m", "", coloured), plain)
                self.assertEqual(self.on_terminal(*words, TERM="dumb"), plain)
                self.assertNotIn("\x1b", plain + self.piped(*words, status=(0, 1, 2)))

    def test_ranks_know_where_their_output_ends_up(self) -> None:
        self.assertIn("\x1b[", self.on_terminal("run", PIPELINE))
        plain = self.on_terminal("run", PIPELINE, NO_COLOR="1")
        piped = self.piped("run", PIPELINE)
        self.assertNotIn("\x1b", plain + piped)
        self.assertTrue(timeline_in(plain))
        self.assertFalse(timeline_in(piped))

    def test_json_is_alone_even_on_a_terminal(self) -> None:
        text = self.on_terminal("check", HANG, "--json", "--timeline")
        self.assertEqual(json.loads(text)["verdict"], "violated")


class Timeline(ProgramTest):
    def test_a_pipe_has_to_ask(self) -> None:
        self.assertFalse(timeline_in(self.piped("check", HANG)))
        self.assertEqual(
            self.piped("check", HANG, "--timeline"), self.on_terminal("check", HANG, NO_COLOR="1")
        )

    def test_the_finding_is_underlined(self) -> None:
        lines = self.piped("check", HANG, "--timeline").splitlines()
        underlined = [
            line[carets.index("^") : carets.rindex("^") + 1]
            for line, carets in pairwise(lines)
            if line.startswith("rank ") and "^" in carets
        ]
        self.assertEqual(underlined, ["[send to 1>>>(recv from 1)", "[send to 0>>>(recv from 0)"])

    def test_it_fits_the_width(self) -> None:
        for width in (50, 80, 200):
            rows = timeline_in(self.on_terminal("sim", PIPELINE, width=width, NO_COLOR="1"))
            self.assertEqual({row.split()[1] for row in rows}, {"0", "1"})
            self.assertLessEqual(max(map(len, rows)), width)

    def test_a_large_job_gets_none(self) -> None:
        large = ROOT / "bench/workloads/pipeline.yaml"
        self.assertFalse(timeline_in(self.on_terminal("sim", large, NO_COLOR="1")))
        self.assertIn("does not fit here; --report draws it", self.piped("sim", large, "--timeline"))


class Files(ProgramTest):
    def test_a_picture_that_cannot_be_written_is_refused_before_the_job_is_read(self) -> None:
        self.write("job.yaml", "not a scenario")
        for words, cause in (
            (["--report", "absent/page.html"], "no such folder"),
            (["--perfetto", "."], "that is a folder"),
            (["--report", "job.yaml"], "would destroy"),
            (["--report", "a", "--perfetto", "./a"], "names the same file"),
        ):
            self.assertIn(cause, self.piped("check", "job.yaml", *words, status=(2,)))
