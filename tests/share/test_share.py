#!/usr/bin/env python3
"""Holds the JSON Schema and the shell completion in share/ to the program.

tests/share/test_share.py build/rehearse
"""

import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import jsonschema
import yaml

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(sys.argv[1]).resolve()
SCHEMA = json.loads((ROOT / "share/scenario.schema.json").read_text("utf-8"))
KEYS = SCHEMA["properties"]
FAULTS = SCHEMA["definitions"]["fault"]["properties"]
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
PROGRAM_FORM = {"version": 1, "ranks": 2, "program": "barrier()"}
GRAPH_FORM = {"version": 1, "ranks": 2, "graph": "pass"}
LINK = {"latency": "2 us", "bandwidth": "200 GB/s"}
CLUSTER = {"nodes": 1, "devices_per_node": 2, "compute_rate": "1 TFLOP/s", "inside_node": LINK}
TASKS_FORM = {"version": 1, "ranks": 2, "tasks": "pass"}


def rehearse(*words):
    return subprocess.run([PROGRAM, *words], capture_output=True, text=True, check=False, timeout=60)


def refusal_of(scenario):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scenario.yaml")
        path.write_text(json.dumps(scenario), "utf-8")
        outcome = rehearse("check", path)
    assert outcome.returncode == 2, f"the program takes {scenario}"
    return outcome.stderr


def choices_in(refusal):
    listed = re.search(r"(?:which must be|it takes|a map with) (.*?)(?:;|, not |\n)", refusal)
    assert listed, refusal
    return set(re.split(", | or | and ", listed[1].replace("`", "")))


def names_in(source, array):
    """No message lists the keys of a scenario or a model, so they are read from the reader's table."""
    table = re.search(rf"> {array}\{{(.*?)\}};", (ROOT / source).read_text("utf-8"), re.S)
    return set(re.findall(r'"(\w+)"', table[1]))


class Schema(unittest.TestCase):
    def test_it_is_a_schema(self):
        VALIDATOR.check_schema(SCHEMA)

    def test_every_scenario_is_valid(self):
        paths = [*ROOT.glob("scenarios/**/*.yaml"), *ROOT.glob("bench/**/*.yaml")]
        self.assertGreater(len(paths), 50)
        for path in paths:
            with self.subTest(path.name):
                VALIDATOR.validate(yaml.safe_load(path.read_text("utf-8")))

    def test_it_refuses_what_the_program_refuses(self):
        groups = {"pair": {"ranks": [1, 0], "backend": "gloo"}}
        VALIDATOR.validate(PROGRAM_FORM | {"cluster": CLUSTER, "groups": groups, "connected": True})
        changes = [
            {"version": 2},
            {"ranks": 0},
            {"ranks": [2]},
            {"rank": 2},
            {"graph": "pass"},
            {"backend": "ncl"},
            {"assume": ["bufered"]},
            {"cluster": {"nodes": 1}},
            {"cluster": CLUSTER | {"inside_node": {"latency": "2 us"}}},
            {"groups": {"pair": []}},
            {"groups": {"pair": {"backend": "gloo"}}},
            {"groups": {"pair": {"ranks": [1, 0], "backend": "glo"}}},
            {"groups": {"pair": {"ranks": [1, 0], "size": 2}}},
            {"connected": "maybe"},
            {"omissions": "a thread"},
            {"faults": [{"late_host": {"rank": 1}}]},
            {"faults": [{"crash": {"rank": 1, "delay": 1}}]},
        ]
        without_a_key = [{k: v for k, v in PROGRAM_FORM.items() if k != key} for key in PROGRAM_FORM]
        for scenario in [PROGRAM_FORM | change for change in changes] + without_a_key:
            with self.subTest(scenario):
                self.assertFalse(VALIDATOR.is_valid(scenario))
                refusal_of(scenario)

    def test_its_keys_are_the_readers(self):
        self.assertEqual(set(KEYS), names_in("formats/scenario/scenario.cpp", "keys"))
        self.assertEqual(
            set(KEYS["model"]["properties"]), names_in("formats/scenario/model_form.cpp", "known")
        )
        for name, fault in FAULTS.items():
            refusal = refusal_of(PROGRAM_FORM | {"faults": [{name: {"x": 1}}]})
            self.assertEqual(set(fault["properties"]), choices_in(refusal))

    def test_its_choices_are_the_readers(self):
        for choices, scenario in [
            (SCHEMA["definitions"]["backend"]["enum"], PROGRAM_FORM | {"backend": "x"}),
            (KEYS["expect"]["enum"], PROGRAM_FORM | {"expect": "x"}),
            (KEYS["graph_file_device"]["enum"], GRAPH_FORM | {"graph_file_device": "x"}),
            (KEYS["client"]["enum"], GRAPH_FORM | {"client": "x"}),
            (KEYS["execution"]["enum"], GRAPH_FORM | {"execution": "x"}),
            (KEYS["schedule"]["anyOf"][0]["enum"], GRAPH_FORM | {"schedule": "x"}),
            (KEYS["reference"]["properties"], TASKS_FORM | {"reference": {"x": "pass"}}),
            (SCHEMA["definitions"]["execution_model"]["enum"], PROGRAM_FORM | {"assume": "x"}),
            (KEYS["cluster"]["properties"], PROGRAM_FORM | {"cluster": 1}),
            (
                SCHEMA["definitions"]["link"]["properties"],
                PROGRAM_FORM | {"cluster": CLUSTER | {"inside_node": 1}},
            ),
            (FAULTS, PROGRAM_FORM | {"faults": [{"x": {"rank": 0}}]}),
        ]:
            self.assertEqual(set(choices), choices_in(refusal_of(scenario)))


def completions_of(*words):
    script = """
        source "$0"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _rehearse "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[*]}"
    """
    command = ["bash", "-c", script, ROOT / "share/completion.bash", PROGRAM, *words]
    return set(subprocess.check_output(command, text=True).split())


class Completion(unittest.TestCase):
    def test_it_offers_every_command_and_its_options(self):
        commands = choices_in(rehearse("x").stderr)
        self.assertEqual(completions_of(""), commands | {"--help", "--version"})
        for command in commands:
            lines = rehearse(command, "--help").stdout.split("Examples:")[0].splitlines()
            names = {line.split()[0].removeprefix("-h,") for line in lines if re.match(" {1,4}-", line)}
            self.assertEqual(completions_of(command, "-"), names)

    def test_it_offers_the_values_that_an_option_takes(self):
        for option in ("--backend", "--assume", "--device", "--graph-file-device"):
            values = choices_in(rehearse("run", "a.yaml", option, "x").stderr)
            self.assertEqual(completions_of("run", option, ""), values)
        for option in ("--family", "--vary"):
            values = choices_in(rehearse("fuzz", option, "x").stderr)
            self.assertEqual(completions_of("fuzz", option, ""), values)

    def test_it_finishes_a_word_and_leaves_files_to_bash(self):
        self.assertEqual(completions_of("che"), {"check"})
        self.assertEqual(completions_of("check", "a.yaml", "--back"), {"--backend"})
        self.assertEqual(completions_of("check", ""), set())


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
