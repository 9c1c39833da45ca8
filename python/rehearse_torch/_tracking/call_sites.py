"""Logs the user's lines that make a collective or a message, and whether each has run."""

import ast
import re
import sys

from rehearse_torch._log import Kind, Log
from rehearse_torch._stacks import is_users
from rehearse_torch._tracking.syntax import File, callee_name, calls_in, parsed, text_of

# These mean communication whoever's methods they are, and the others only in `torch.distributed`.
_CERTAIN = re.compile(
    r"(all_reduce|all_gather|reduce_scatter|all_to_all)\w*|(monitored_)?barrier|batch_isend_irecv"
    r"|(broadcast|gather|scatter|send|recv)_object(_list)?|wait_for_everyone|gather_for_metrics"
)
_AMBIGUOUS = re.compile(r"broadcast|reduce|gather|scatter|i?send|i?recv")


def write(log: Log) -> None:
    seen = log.lines_seen()
    # A lazy module would import something if it were asked for an attribute.
    loaded = (
        vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is type(sys)
    )
    paths = {file for file, _ in seen} | {path for path in loaded if isinstance(path, str)}
    for path in sorted(path for path in paths if path.endswith(".py") and is_users(path)):
        if "distributed" not in (text := text_of(path)) and not _CERTAIN.search(text):
            continue
        file = parsed(path)
        for call in calls_in(file.tree):
            if _communicates(file, call):
                has_run = any((path, line) in seen for line in range(call.lineno, (call.end_lineno or 0) + 1))
                function = file.function_of(call)
                frame = log.stack([(path, function.name if function else "<module>", call.lineno)])
                log.write(Kind.CALL_SITE, frame, has_run)


def _communicates(file: File, call: ast.Call) -> bool:
    module, _, name = file.full_name(call.func).rpartition(".")
    if module.startswith("torch.distributed"):
        return bool(_CERTAIN.fullmatch(name) or _AMBIGUOUS.fullmatch(name))
    # A function of the user's own is listed by the calls within it.
    return bool(_CERTAIN.fullmatch(callee_name(call))) and callee_name(call) not in file.functions
