"""The page, as a user meets it in a browser."""

import re
import sys
import unittest
from itertools import combinations
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from awkward import FILE, SCENARIO, SHOWN, SHOWN_FILE
from browser import Browser, find_chromium
from program import DUMPS, HANG, PIPELINE, RACE, ROOT, SWAP, ProgramTest

CHROMIUM = find_chromium()
# Keeps the words of the last picture, so that a test can find things on it as a reader does.
WATCH_THE_CANVAS = """
  window.written = [];
  const pen = CanvasRenderingContext2D.prototype;
  const {fillRect, fillText} = pen;
  pen.fillRect = function(x, y, width, height) {
    if (x === 0 && y === 0) written = [];
    fillRect.call(this, x, y, width, height);
  };
  pen.fillText = function(text, x, y) {
    const ink = this.measureText(text);
    written.push([String(text), x, y, x - ink.actualBoundingBoxLeft, x + ink.actualBoundingBoxRight]);
    fillText.call(this, text, x, y);
  };
  window.colourAt = (x, y) => {
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(document.getElementById("canvas"), -Math.round(x), -Math.round(y));
    return Array.from(copy.getImageData(0, 0, 1, 1).data.slice(0, 3));
  };
"""
LONG_THEN_STUCK = """
version: 1
ranks: 2
program: |
  x = zeros()
  for _ in range(130000):
      compute("F", x, out=x)
  send(x, 1 - rank)
  recv(x, 1 - rank)
"""


class Word(NamedTuple):
    text: str
    x: float
    y: float


class Page(ProgramTest):
    browser: ClassVar[Browser]

    @classmethod
    def setUpClass(cls) -> None:
        assert CHROMIUM
        cls.browser = Browser(CHROMIUM)
        cls.addClassCleanup(cls.browser.close)
        cls.browser.call("Page.addScriptToEvaluateOnNewDocument", source=WATCH_THE_CANVAS)

    def show(self, *words: str | Path, theme: str = "light") -> None:
        self.browser.open(self.report(*words), theme)
        self.assert_is_quiet()

    def tearDown(self) -> None:
        self.assert_is_quiet()

    def assert_is_quiet(self) -> None:
        """A request that the page's own policy stops shows in the log."""
        for trouble in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.assertEqual(self.browser.reported(trouble), [])
        requests = [event["request"]["url"] for event in self.browser.reported("Network.requestWillBeSent")]
        self.assertEqual(requests, [(self.folder / "page.html").as_uri()])

    def texts(self, selector: str) -> list[str]:
        script = (
            "Array.from(document.querySelectorAll(%r)).filter(e => e.checkVisibility()).map(e => e.innerText)"
        )
        return list(self.browser.value_of(script % selector))

    def box(self, selector: str) -> Any:
        return self.browser.value_of(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")

    def click(self, selector: str) -> None:
        box = self.box(selector)
        self.browser.drag(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, 0)

    def words(self) -> list[Word]:
        """On the timeline, at their places in the window."""
        canvas = self.box("#canvas")
        words = [
            Word(text, canvas["x"] + x, canvas["y"] + y)
            for text, x, y, *_ in self.browser.value_of("written")
        ]
        return [word for word in words if word.x < canvas["right"] and word.y < canvas["bottom"]]

    def word(self, text: str) -> Word:
        (word,) = (word for word in self.words() if word.text == text)
        return word

    def assert_drawn(self, *texts: str) -> None:
        self.assertLessEqual(set(texts), {word.text for word in self.words()})

    def assert_no_words_overlap(self) -> None:
        line_height = 11
        for a, b in combinations(self.browser.value_of("written"), 2):
            is_apart = abs(a[2] - b[2]) >= line_height or a[4] <= b[3] or b[4] <= a[3]
            self.assertTrue(is_apart, (a, b))

    def tooltip_at(self, x: float, y: float) -> str:
        self.browser.mouse("mouseMoved", x, y)
        return "".join(self.texts("#tooltip"))

    def colour_at(self, x: float, y: float) -> tuple[int, ...]:
        canvas = self.box("#canvas")
        return tuple(self.browser.value_of(f"colourAt({x - canvas['x']}, {y - canvas['y']})"))

    def test_a_wait_cycle_is_drawn_beside_its_lines(self) -> None:
        self.show("check", HANG)
        self.assertEqual(self.texts("#verdict"), ["✕ violated"])
        self.assertEqual(self.texts(".label mark"), ["send(mine, peer)", "recv(theirs, peer)"])
        self.assertEqual(self.texts(".label .line"), ["9", "10"])
        self.assert_drawn("send to 0", "send to 1", "recv from 0", "recv from 1", "needs", "is behind")
        lines, canvas = self.box(".label"), self.box("#canvas")
        self.assertLess(lines["right"], canvas["left"])
        self.assertLess(lines["top"], canvas["bottom"])
        self.click(".label:last-of-type")
        self.assertRegex(self.texts("#details")[0], r"recv from .*never starts.*exchange.yaml:10:3")

    def test_each_kind_of_finding_is_drawn(self) -> None:
        scenarios = ROOT / "scenarios"
        for words, drawn in (
            ([RACE], ["races with", "layer"]),
            ([SWAP, "--backend", "gloo"], ["lands in", "0SEND_F2", "3SEND_B0", "2RECV_B0", "1RECV_F2"]),
            ([scenarios / "programs/expert_without_tokens.yaml"], ["pairs with"]),
            ([scenarios / "bugs/output_before_launch.yaml"], ["should wait for"]),
        ):
            with self.subTest(drawn[0]):
                self.show("check", *words)
                self.assert_drawn(*drawn)
                self.assertEqual(self.texts(".label:disabled"), [])
                self.assert_no_words_overlap()

    def test_names_near_a_finding_are_whole_and_apart(self) -> None:
        scenarios = ROOT / "scenarios"
        for words, drawn in (
            (
                [scenarios / "graphs/pipeline.yaml", "--fault", "crash:rank=1,task=matmul,skip=2"],
                [
                    "w1.matmul_6 · 2",
                    "recv w1.tanh_7 from 1 · 2",
                    "send w2.tanh_11 to 3 · 1",
                    "w3.tanh_15 · 1",
                ],
            ),
            ([scenarios / "bugs/collectives_fused_differently.yaml"], ["backward a+c", "backward c"]),
            ([scenarios / "bugs/last_stage_has_no_credit.yaml"], ["forward · 0", "waits for"]),
        ):
            with self.subTest(drawn[0]):
                self.show("check", *words)
                self.assert_drawn(*drawn)
                self.assert_no_words_overlap()
                self.click("#show-all")
                self.assert_no_words_overlap()
                self.assertEqual([w for w in self.words() if re.fullmatch(r"[a-z]\d+", w.text)], [])

    def test_a_number_in_a_name_is_not_taken_for_the_microbatch(self) -> None:
        self.show("sim", self.write("job.yaml", "version: 1\nranks: 1\ntasks: task('stage 1', 0, acts=2)"))
        self.assert_drawn("stage 1 · 0", "stage 1 · 1")

    def test_a_real_run_is_drawn_in_seconds(self) -> None:
        self.show("run", PIPELINE, "--time-unit", "0.01")
        self.assertIn("measured", self.texts("#remarks")[0])
        kernel = next(word for word in self.words() if re.fullmatch(r"\d[FB]\d", word.text))
        self.assertRegex(self.tooltip_at(kernel.x, kernel.y), r"\nfrom [\d.]+ .?s to [\d.]+ m?s\n")
        self.assert_no_words_overlap()

    def test_every_command_draws(self) -> None:
        for words in (
            ["sim", HANG],
            ["run", HANG, "--timeout", "1", "--trace", "hang.trace"],
            ["replay", "hang.trace"],
            ["diagnose", DUMPS / "pickle"],
        ):
            with self.subTest(words[0]):
                self.show(*words)
                self.assertIn("error[hang]", self.texts("summary")[0])
                self.assert_drawn("rank 0", "rank 1", "needs")

    def test_who_holds_what(self) -> None:
        self.show("check", ROOT / "scenarios/graphs/asymmetric_io.yaml")
        rows = [row.split("\t") for row in self.texts("#ports tr")]
        self.assertIn(["feed", "x", "f32[5, 3]", "\N{EN DASH}"], rows)
        self.assertIn(["fetch", "out", "\N{EN DASH}", "f32[5, 7]"], rows)
        self.show("check", ROOT / "scenarios/programs/loss_read_on_wrong_rank.yaml")
        self.assertEqual(self.texts("#ports tr")[1], "fetch\tloss\t✕ missing\t✕ f32[1]")

    def test_the_pointer_gets_details(self) -> None:
        self.show("sim", PIPELINE)
        _, x, y = self.word("1F1")
        self.assertRegex(
            self.tooltip_at(x, y), r"(?s)^1F1\nrank 1, .*micro-batch 1\nfrom \d+ to \d+\n.*csv:2:"
        )
        memory = next(word for word in self.words() if word.text.startswith("memory"))
        self.assertRegex(self.tooltip_at(x, memory.y), r"^rank 0 holds [\d.]+ \w*B\nits peak is")
        self.assertEqual(self.tooltip_at(5, 5), "")

    def test_zoom_keeps_what_is_under_the_pointer(self) -> None:
        self.show("sim", PIPELINE)
        before = self.words()
        fixed, next_one = self.word("0F0"), self.word("0F1")
        self.browser.mouse("mouseWheel", fixed.x, fixed.y, deltaX=0, deltaY=-100, modifiers=2)
        self.assertAlmostEqual(self.word("0F0").x, fixed.x, delta=2)
        zoomed = self.word("0F1").x
        self.assertGreater(zoomed - fixed.x, 1.4 * (next_one.x - fixed.x))
        self.browser.drag(zoomed, fixed.y, -40)
        self.assertAlmostEqual(self.word("0F1").x, zoomed - 40, delta=2)
        self.click("#show-all")
        self.assertEqual(self.words(), before)

    def test_keys_do_as_much(self) -> None:
        self.show("check", RACE)
        before = self.words()
        self.browser.value_of("document.getElementById('viewport').focus()")
        self.browser.press("f")
        first = self.texts("#details")
        self.browser.press("f")
        self.assertEqual({text.split()[0] for text in first + self.texts("#details")}, {"layer", "free"})
        self.browser.press("+")
        self.assertNotEqual(self.words(), before)
        self.browser.press("0")
        self.assertEqual(self.words(), before)

    def test_colour_follows_the_microbatch_and_the_theme(self) -> None:
        for theme in ("light", "dark"):
            self.show("sim", PIPELINE, theme=theme)
            first, same, other = (self.colour_at(w.x, w.y - 8) for w in map(self.word, ("0F0", "1F0", "0F1")))
            self.assertEqual(first, same)
            self.assertNotEqual(first, other)
            canvas = self.box("#canvas")
            self.assertEqual(max(self.colour_at(canvas["x"] + 2, canvas["y"] + 2)) < 64, theme == "dark")

    def test_one_microbatch_can_be_followed(self) -> None:
        self.show("sim", PIPELINE)
        places = [(x, y - 8) for _, x, y in map(self.word, ("0F0", "0F1"))]
        before = [self.colour_at(*place) for place in places]
        self.browser.value_of("document.getElementById('microbatch').focus()")
        self.browser.call("Input.insertText", text="1")
        self.browser.settle()
        self.assertNotEqual(self.colour_at(*places[0]), before[0])
        self.assertEqual(self.colour_at(*places[1]), before[1])

    def test_names_stay_text(self) -> None:
        self.write(FILE, SCENARIO)
        self.show("check", FILE)
        self.browser.value_of("document.getElementById('viewport').focus()")
        self.browser.press("f")
        for selector in ("summary", "#details", "#ports"):
            self.assertIn(SHOWN, self.texts(selector)[0])
        self.assertEqual(self.texts(".file"), [SHOWN_FILE])
        self.assertIn(r"# </script><img src=x onerror=f()> \u202e", "".join(self.texts(".label")))
        self.assertEqual(self.browser.value_of("[document.images.length, document.scripts.length]"), [0, 2])

    def test_200000_tasks(self) -> None:
        self.show("sim", ROOT / "bench/workloads/pipeline.yaml", "--set", "P=64", "--set", "M=525")
        self.assertGreater(self.browser.value_of("model.spans.row.length"), 200_000)
        self.assertNotIn("Cut down", self.texts("#remarks")[0])
        self.assert_drawn("rank 0", "rank 62", "zoom in to see the messages")
        x = self.box("#canvas")["x"] + 700
        self.assertRegex(self.tooltip_at(x, self.word("rank 32").y), r"\nrank 32, ")
        self.click("#with-lanes")
        for _ in range(7):
            self.click("#zoom-in")
        self.assert_drawn("F", "B")
        self.assertNotIn("zoom in to see the messages", [word.text for word in self.words()])

    def test_a_larger_run_keeps_its_finding(self) -> None:
        self.show("sim", self.write("long.yaml", LONG_THEN_STUCK))
        self.assertRegex(self.texts("#remarks")[0], r"^Cut down to 250,000 of 260,004 tasks.*the finding")
        self.assert_drawn("send to 0", "send to 1", "needs")


if __name__ == "__main__":
    if not CHROMIUM:
        print("Left out: the test of the page in a browser, which needs a `chromium` that is not a snap.")
        sys.exit(77)
    unittest.main()
