"""Follows one page as a reader would: saves its files, types its commands, and compares what they print.

"Examples in the manual", in docs/architecture.md, gives the rules for each sort of block.
"""

import os
import re
import signal
import subprocess
from pathlib import Path

from pages import ROOT, Block

# Ranks stay on this machine, and may outnumber its cores.
LOCAL_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}
TORCH_BIN = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rehearse-torch/bin")
# Importing it would take seconds for each block.
FIND_PYTORCH = """python3 -c 'from importlib.util import find_spec as f; assert f("pytest") and f("torch")'"""
STATUS_OF_VERDICT = {"proved": 0, "passed": 0, "violated": 1, "inconclusive": 3}
TIMEOUT_SECONDS = 120


def matches(shown: str, actual: str) -> bool:
    """A line of `...` stands for any lines, and `...` within a line for any text."""
    pattern = "".join(
        r"(?:.*\n)*?"
        if line.strip() == "..."
        else ".*".join(map(re.escape, line.rstrip().split("..."))) + "\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(pattern, "".join(line.rstrip() + "\n" for line in actual.splitlines())) is not None


def patched(text: str, diff: str) -> str:
    """The diff is one hunk. Without a line to keep or to remove, it goes at the end."""
    lines = diff.splitlines(keepends=True)
    before = "".join(line[1:] for line in lines if line[0] != "+")
    after = "".join(line[1:] for line in lines if line[0] != "-")
    if not before:
        return text + after
    assert text.count(before) == 1, f"the file must hold these lines once:\n{before}"
    return text.replace(before, after)


class Walk:
    def __init__(self, program: Path, folder: Path) -> None:
        self.folder = folder
        self.unused_files: set[str] = set()
        for name in ("scenarios", "tests", "python", "bench", "examples"):
            (folder / name).symlink_to(ROOT / name)
        (folder / "build").symlink_to(program.parent)
        self.environment = {
            **os.environ,
            **LOCAL_MPI,
            "PATH": os.pathsep.join([str(program.parent), str(TORCH_BIN), os.environ["PATH"]]),
            "PYTHONPATH": str(ROOT / "python"),
            "XDG_CACHE_HOME": str(folder / ".cache"),
        }

    def follow(self, block: Block) -> None:
        name = block.attributes.get("file")
        if block.mark.startswith("not run: "):
            return
        if block.mark == "needs PyTorch" and self.shell(FIND_PYTORCH)[0] != 0:
            print(f"Left out: {block.place}, which needs PyTorch. scripts/install-torch installs it.")
            self.unused_files.clear()
        elif "from" in block.attributes:
            source = (ROOT / block.attributes["from"]).read_text(encoding="utf-8")
            assert block.text in source, f"{block.attributes['from']} does not hold this text"
        elif name:
            path = self.folder / name
            text = patched(path.read_text("utf-8"), block.text) if block.language == "diff" else block.text
            path.write_text(text, "utf-8")
            self.unused_files.add(name)
        elif block.language == "yaml":
            (self.folder / "shown.yaml").write_text(block.text, "utf-8")
            self.run("rehearse test shown.yaml")
        elif block.language == "sh":
            for command in block.text.replace("\\\n", "").splitlines():
                self.run(command)
        elif block.language == "console":
            assert block.text.startswith("$ "), "a console block starts with `$ `"
            for entry in re.split(r"^\$ ", block.text, flags=re.M)[1:]:
                self.compare(*entry.split("\n", 1))
        else:
            is_drawing = block.language == "text" and not block.text.startswith("$ ")
            assert is_drawing, (
                "nothing tests this block; see 'Examples in the manual' in docs/architecture.md"
            )

    def run(self, command: str) -> None:
        stated = re.search(r"#.*\bexits (\d)", command)
        status, output = self.shell(command)
        assert status == (int(stated[1]) if stated else 0), f"`{command}` exits {status}:\n{output}"

    def compare(self, command: str, shown: str) -> None:
        status, output = self.shell(command)
        assert matches(shown, output), f"`{command}` is shown with\n{shown}but prints\n{output}"
        assert status in (0, 1, 3) or shown.startswith("error: "), f"`{command}` exits {status}:\n{output}"
        if verdict := re.search(r"^verdict: (\w+)", shown, re.M):
            assert status == STATUS_OF_VERDICT[verdict[1]], f"`{command}` exits {status}"

    def shell(self, command: str) -> tuple[int, str]:
        self.unused_files -= set(command.split())
        with subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        ) as process:
            try:
                output = process.communicate(timeout=TIMEOUT_SECONDS)[0]
            except (subprocess.TimeoutExpired, KeyboardInterrupt):
                os.killpg(process.pid, signal.SIGTERM)
                raise
        return process.returncode, output
