"""Names from a user's files stay text. test_page.py shows it for a page in a browser."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

from awkward import CONTROLS, FILE, MARKUP, NAME, SCENARIO, SHOWN, SHOWN_FILE
from program import DUMPS, HANG, ProgramTest

COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def tags_in(page: Path) -> list[str]:
    tags = []

    class Parser(HTMLParser):
        def handle_starttag(self, tag: str, attrs: object) -> None:
            tags.append(tag)

    Parser().feed(page.read_text(encoding="utf-8"))
    return tags


class Names(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.write(FILE, SCENARIO)

    def assert_harmless(self, text: str) -> None:
        self.assertEqual(set(text) & set(CONTROLS), {"\n"})
        self.assertNotIn("\n\\x0d", text, "a name has begun a line of its own")

    def test_on_a_terminal(self) -> None:
        for words in (
            ["check", FILE, "--trace", "race.trace"],
            ["sim", FILE],
            ["replay", "race.trace", "--until", "end", "--step"],
            ["test", FILE],
        ):
            with self.subTest(words[0]):
                text = COLOUR.sub("", self.on_terminal(*words, width=200))
                self.assert_harmless(text)
                self.assertIn(SHOWN, text)

    def test_in_an_error(self) -> None:
        self.write(FILE, SCENARIO + "  all_reduce(x, group=name)\n")
        text = COLOUR.sub("", self.on_terminal("check", FILE))
        self.assert_harmless(text)
        self.assertIn(f"error: {SHOWN_FILE}:9:", text)
        self.assertIn(SHOWN, text)

    def test_in_dumps(self) -> None:
        for dump in (DUMPS / "json").iterdir():
            renamed = f'"process_group":[{json.dumps(NAME)},'
            self.write(dump.name, dump.read_text().replace('"process_group":["1",', renamed))
        text = COLOUR.sub("", self.on_terminal("diagnose", "."))
        self.assert_harmless(text)
        self.assertIn(f"in group {MARKUP}\\x1b[2J", text)

    def test_in_a_page(self) -> None:
        plain = tags_in(self.report("check", HANG))
        page = self.report("check", FILE)
        self.assertEqual(tags_in(page), plain)
        self.assert_harmless(page.read_text(encoding="utf-8"))

    def test_in_json(self) -> None:
        text = self.piped("check", FILE, "--json")
        self.assertTrue(text.isascii())
        self.assert_harmless(text)
        finding = json.loads(text)["findings"][0]
        self.assertIn(NAME, finding["message"])
        self.assertEqual(finding["locations"][0]["file"], FILE)

    def test_in_junit(self) -> None:
        self.piped("test", FILE, "--junit", "tests.xml")
        suite = ElementTree.parse(self.folder / "tests.xml").getroot()
        self.assertEqual([node.tag for node in suite.iter()], ["testsuite", "testcase", "failure"])
        self.assertEqual(suite[0].get("name"), SHOWN_FILE)
        self.assertIn(SHOWN, "".join(suite.itertext()))
        self.assert_harmless("".join(suite.itertext()))

    def test_in_dot(self) -> None:
        text = self.piped("compile", FILE, "--dot")
        self.assert_harmless(text)
        string = re.compile(r'"((?:[^"\\\n]|\\.)*)"')
        self.assertRegex(string.sub("", text), r"\A([\w\s{}\[\]=,;]|->)*\Z")
        # As Graphviz reads a label.
        labels = [re.sub(r'\\(["\\])', r"\1", label).replace("&amp;", "&") for label in string.findall(text)]
        self.assertTrue(any(SHOWN in label for label in labels), labels)

    def test_in_perfetto(self) -> None:
        events = self.perfetto("check", FILE)
        self.assert_harmless((self.folder / "trace.json").read_text(encoding="utf-8"))
        self.assertIn(SHOWN, [event["name"] for event in events])
        self.assertIn({"name": f"stream {SHOWN}"}, [event.get("args") for event in events])
