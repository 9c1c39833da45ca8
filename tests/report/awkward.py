"""A job whose every name would do harm if any output took it for more than text."""

import json

CONTROLS = "\x1b\x07\n\r\x9b\u061c\u200f\u202e\u2066"
MARKUP = "</script><!--<img src=x onerror=f()>&lt;\"'\\]]>"
NAME = f"{MARKUP}\x1b[2J{CONTROLS}é"
# As every output but --json has it.
SHOWN = MARKUP + r"\x1b[2J\x1b\x07\x0a\x0d\x9b\u061c\u200f\u202e\u2066é"
FILE = "<b>\"&'\\\x1b[2J\n\u202e.yaml"
SHOWN_FILE = r"""<b>"&'\\x1b[2J\x0a\u202e.yaml"""

# The kernels race, and the line of the second holds markup and a mark that reverses text.
SCENARIO = f"""\
version: 1
ranks: 1
expect: proved
program: |
  name = {json.dumps(NAME)}
  with stream(name):
      x = compute(name, feed(name))
  fetch(name, x)  # </script><img src=x onerror=f()> \u202e
"""
