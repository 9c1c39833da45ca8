"""Diagnoses what this PyTorch's own Flight Recorder writes."""

import json
import os
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parent / "scripts" / "dumps_a_skip.py"


def test_a_skipped_call_is_traced_to_its_rank_and_line(program: str, tmp_path: Path) -> None:
    environment = os.environ | {"TORCH_FR_BUFFER_SIZE": "100", "GLOO_SOCKET_IFNAME": "lo"}
    ranks = [subprocess.Popen([sys.executable, SCRIPT, tmp_path, str(r)], env=environment) for r in range(2)]
    try:
        assert [rank.wait(200) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    line = next(n for n, text in enumerate(SCRIPT.read_text().splitlines(), 1) if text.endswith("# <- here"))
    for form, place in (("pickle", (str(SCRIPT), line)), ("json", (str(tmp_path / "json" / "rank_0"), 0))):
        output = subprocess.run(
            [program, "diagnose", tmp_path / form, "--json"], capture_output=True, check=False
        )
        (finding,) = json.loads(output.stdout)["findings"]
        assert (finding["kind"], finding["culprits"]) == ("hang", [1])
        assert (finding["locations"][0]["file"], finding["locations"][0]["line"]) == place
