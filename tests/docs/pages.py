"""Reads the manual's Markdown into blocks, code spans, links and anchors."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^(?:<!-- (?P<mark>[^\n]*) -->\n)?```(?P<info>[^\n]*)\n(?P<text>.*?)^```$", re.M | re.S)


@dataclass
class Block:
    place: str
    language: str
    attributes: dict[str, str]  # From `name=value` after the language.
    mark: str  # The comment on the line above the fence.
    text: str


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path.relative_to(ROOT))
        self.text = path.read_text(encoding="utf-8")
        self.prose = FENCE.sub("", self.text)

    def blocks(self) -> list[Block]:
        blocks = []
        for match in FENCE.finditer(self.text):
            language, *words = match["info"].split() or [""]
            line = self.text.count("\n", 0, match.start("info")) + 1
            attributes = {name: value for name, _, value in (word.partition("=") for word in words)}
            place = f"{self.name}:{line}"
            blocks.append(Block(place, language, attributes, match["mark"] or "", match["text"]))
        return blocks

    def spans(self) -> list[str]:
        return re.findall(r"`([^`\n]+)`", self.prose)

    def links(self) -> list[str]:
        return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]+`", "", self.prose))

    def anchors(self) -> set[str]:
        """As GitHub makes them."""
        headings = re.findall(r"^#+ (.*)$", self.prose, re.M)
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def all_pages() -> list[Page]:
    paths = [ROOT / name for name in ("README.md", "CHANGELOG.md", "scenarios/README.md")]
    paths += sorted(ROOT.glob("docs/*.md"))
    return [Page(path) for path in paths]
