#!/usr/bin/env python3
"""Holds the README, the changelog, docs/ and the gallery's index to the program.

tests/docs/test_manual.py build/rehearse [PAGE...]
"""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from pages import ROOT, Block, Page, all_pages
from walk import Walk, matches, patched

PROGRAM = Path(sys.argv[1]).resolve()
PAGES = [page for page in all_pages() if page.name in sys.argv[2:] or not sys.argv[2:]]
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def help_of(*words: str, program: Path = PROGRAM) -> str:
    return subprocess.run([program, *words, "--help"], capture_output=True, text=True, check=True).stdout


COMMANDS = re.findall(r"^  ([a-z]+)  ", help_of(), re.M)
FLAGS = {command: set(FLAG.findall(help_of(command).split("Examples:")[0])) for command in COMMANDS}


class Manual(unittest.TestCase):
    def test_examples_do_what_is_shown(self) -> None:
        for page in PAGES:
            with self.subTest(page.name), tempfile.TemporaryDirectory(prefix="rehearse-") as folder:
                walk = Walk(PROGRAM, Path(folder))
                for block in page.blocks():
                    try:
                        walk.follow(block)
                    except AssertionError as error:
                        raise AssertionError(f"{block.place}: {error}") from None
                self.assertFalse(walk.unused_files, "no command uses these files")

    def test_commands_that_are_not_run_have_real_flags(self) -> None:
        for page in PAGES:
            unrun = [block.text for block in page.blocks() if block.mark]
            lines = "\n".join(page.spans() + unrun).replace("\\\n", "")
            for command, rest in re.findall(
                r"(?:^|[$/] ?|\d |: |run )rehearse ([a-z]+)([^|;#\n]*)", lines, re.M
            ):
                if command in ("calls", "plan", "trace"):  # So the files begin.
                    continue
                with self.subTest(f"{page.name}: rehearse {command}{rest}"):
                    self.assertIn(command, COMMANDS)
                    self.assertLessEqual(set(FLAG.findall(re.split(r"\.py | -m ", rest)[0])), FLAGS[command])

    def test_flags_in_the_text_exist(self) -> None:
        known = set().union(*FLAGS.values()) | set(FLAG.findall(help_of()))
        known |= set(FLAG.findall(help_of(program=ROOT / "bench/compare")))
        for script in (ROOT / "scripts").iterdir():
            known |= set(FLAG.findall(" ".join(re.findall(r"^#   .*", script.read_text("utf-8"), re.M))))
        for page in PAGES:
            named = {flag for span in page.spans() if span.startswith("--") for flag in FLAG.findall(span)}
            self.assertLessEqual(named, known, page.name)

    def test_every_command_and_flag_is_described(self) -> None:
        text = "\n".join(page.text for page in all_pages())
        reference = Page(ROOT / "docs/commands.md").text
        for command, flags in FLAGS.items():
            self.assertIn(f"`rehearse {command}", reference)
            self.assertLessEqual(flags, set(FLAG.findall(text)), command)

    def test_links_and_paths_lead_somewhere(self) -> None:
        for page in PAGES:
            for link in page.links():
                if "://" in link:
                    continue
                with self.subTest(f"{page.name}: {link}"):
                    name, _, anchor = link.partition("#")
                    target = (page.path.parent / name).resolve() if name else page.path
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, Page(target).anchors())
            for span in page.spans():
                path = re.fullmatch(r"(([a-z]+)/[\w./-]*)( .*)?", span)
                if path and path[2] != "build" and (ROOT / path[2]).is_dir():
                    self.assertTrue((ROOT / path[1]).exists(), f"{page.name}: {span}")

    def test_the_readme_lists_every_page(self) -> None:
        pages = {f"docs/{path.name}" for path in ROOT.glob("docs/*.md")}
        self.assertLessEqual(pages, set(Page(ROOT / "README.md").links()))

    def test_the_gallery_lists_every_scenario(self) -> None:
        gallery = ROOT / "scenarios"
        files = {path.parent if path.suffix == ".py" else path for path in gallery.rglob("*.*")}
        names = {str(path.relative_to(gallery)) for path in files} - {"README.md"}
        self.assertLessEqual(names, set(Page(gallery / "README.md").links()))


class TheTestItself(unittest.TestCase):
    def test_only_dots_leave_output_out(self) -> None:
        self.assertTrue(matches("a\n...\nd ... f\n...\n", "a\nb\nc\nd e f\n"))
        for shown in ("a\n", "b\n", "a\nc\n", "a...b\n", "...\nb\na\n"):
            self.assertFalse(matches(shown, "a\nb\n"), shown)

    def test_a_diff_must_fit(self) -> None:
        self.assertEqual(patched("a\nb\n", " a\n-b\n+c\n"), "a\nc\n")
        self.assertRaises(AssertionError, patched, "a\nb\n", "-c\n")

    def test_a_wrong_example_fails(self) -> None:
        check = "rehearse check scenarios/programs/exchange.yaml"
        with tempfile.TemporaryDirectory() as folder:
            walk = Walk(PROGRAM, Path(folder))
            for language, text in [
                ("sh", f"{check}\n"),
                ("console", f"$ {check}\n...\nverdict: proved ...\n"),
                ("console", "$ rehearse check absent.yaml\n...\n"),
                ("yaml", "version: 1\nranks: 1\nprogram: recv(empty(), 0)\n"),
                ("text", f"$ {check}\n"),
            ]:
                self.assertRaises(AssertionError, walk.follow, Block("", language, {}, "", text))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
