"""Unwritten memory, branches on a rank's own values, and calls that never ran."""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

import pytest

from rehearse_torch._tracking import branches, ways

SCRIPTS = Path(__file__).parent / "scripts" / "tracking"


def run(program, command, *words):
    outcome = subprocess.run(
        [program, command, "--json", *words],
        cwd=SCRIPTS,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    return json.loads(outcome.stdout), outcome.stderr


def capture(program, *words):
    return run(program, "capture", "--python", sys.executable, *words)


def lines_marked(script, mark):
    lines = (SCRIPTS / script).read_text().splitlines()
    return [number for number, line in enumerate(lines, 1) if re.search(rf"  # .*\b{mark}\b", line)]


def places(result):
    return sorted([place["line"] for place in finding["locations"]] for finding in result["findings"])


def note_with(result, words):
    (note,) = (note for note in result["notes"] if words in note)
    return [int(line) for line in re.findall(r"\.py:(\d+)", note)]


def test_unwritten_memory_is_reported_where_it_is_made_and_where_it_arrives(program, tmp_path):
    result, _ = capture(program, "--out", str(tmp_path / "job.calls"), "unwritten.py")
    ends = (lines_marked("unwritten.py", mark) for mark in ("made", "arrives"))
    assert places(result) == [list(pair) for pair in zip(*ends, strict=True)]
    assert {finding["kind"] for finding in result["findings"]} == {"wrong_value"}
    assert "the gradient of `Linear.bias` on rank 1" in str(result["findings"])
    assert note_with(result, "no rank made the call") == lines_marked("unwritten.py", "never")
    again, _ = run(program, "check", str(tmp_path / "job.calls"))
    assert places(again) == places(result)


def test_only_a_branch_that_breaks_the_calls_or_parts_replicas_is_a_warning(program):
    result, printed = capture(program, "--budget", "8", "branches.py")
    not_a_number, broadcast, empty, spike = lines_marked("branches.py", "own")
    assert (result["verdict"], places(result)) == ("proved", [[not_a_number], [empty], [spike]])
    parting = [finding for finding in result["findings"] if "the replicas part" in finding["message"]]
    assert [(found["kind"], found["locations"][0]["line"]) for found in parting] == [("wrong_value", spike)]
    assert {finding["severity"] for finding in result["findings"]} == {"warning"}
    assert note_with(result, "own value decides") == [broadcast]
    assert printed.count("the script speaks") == 2
    assert any("the last run was unchanged" in note for note in result["notes"])


def test_what_an_earlier_run_left_is_no_warning_and_the_budget_holds(program, tmp_path):
    result, _ = capture(program, "--budget", "1", "--seed", "1", "branches.py", str(tmp_path / "left"))
    first, *others = lines_marked("branches.py", "own")
    assert (result["verdict"], result["findings"]) == ("proved", [])
    assert note_with(result, "does not do the same") == [first]
    assert note_with(result, "--budget") == others


class Probe:
    """Stands for a tensor, and keeps the lines of the branches on its value, with the values to try."""

    def __init__(self):
        self.found = {}

    def item(self):
        frame = sys._getframe(1)
        for branch in branches.decided_by(frame, branches.Level.VALUE):
            self.found[branch.line] = ways.other_values(branch, 2.0, frame, dict(frame.f_locals))
        return 2.0


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("if x.item() < 0.5: call()", {1: [0]}),
        ("limit = 7\nv = x.item()\nif v > limit: call()", {3: [8]}),
        ("if x.item() == 5: call()", {1: [5]}),
        ("v = x.item()\nif v != v or math.isinf(v): call()", {2: [math.nan, math.inf]}),
        ("total = 0\ntotal += x.item()\nif total / 3 < 1: call()", {3: [0, 10_000]}),
        ("bad = math.isnan(x.item())\nif bad: call()", {2: [math.nan]}),
        ("stop = False\nif x.item() > 3: stop = True\nif stop: call()", {3: [4]}),
        ("def get(): return x.item()\nv = get()\nif v > 3: call()", {3: [4]}),
        ("def step(v):\n  if v > 3: call()\nstep(x.item())", {2: [4]}),
        ("for i in [1]:\n  if x.item() > 3: continue\n  call()", {2: [4]}),
        ("try:\n  if x.item() > 3: raise ValueError\n  call()\nexcept ValueError: pass", {2: [4]}),
        ("v = float(1)\nif v > 3: call()\nv = x.item()\nif v > 5: call()", {4: [6]}),
        ("def get(t): return t.item()\nif 0 and get(x): call()\nif get(x) > 3: call()", {3: [4]}),
        ("for i in [1]:\n  if x.item() > 3: continue\n  print(i)", {}),
        ("def say(): print(math.pi)\nif x.item() > 3: say()", {}),
        ("if x.item() > 3:\n  call()\n  raise ValueError", {}),
        ("assert x.item() < 3\ncall()", {}),
        ("v = x.item()\nif v is not None: call()\nif call(): call()", {}),
    ],
)
def test_the_text_gives_the_branches_and_the_values_that_turn_them(tmp_path, text, found):
    path, probe = tmp_path / "job.py", Probe()
    path.write_text(text + "\nimport math\n")
    exec(compile(text, path, "exec"), {"x": probe, "call": lambda: None, "math": math})
    assert probe.found == {line: pytest.approx(values, nan_ok=True) for line, values in found.items()}
