"""Rules out, from its text alone, a branch that cannot change which calls a rank makes."""

import ast
import builtins
import re
from collections.abc import Sequence

from rehearse_torch._tracking.syntax import File, Function, callee_name, calls_in

BUILT_INS = frozenset(dir(builtins)) - {"eval", "exec", "exit", "map", "next", "quit"}
_QUIET_METHODS = re.compile(
    "add_scalars?|append|critical|debug|error|extend|flush|format|info|items?|join|keys|set_description"
    "|set_postfix|tolist|values|warn|warning|write"
)
_QUIET_MODULES = (
    "json.",
    "logging.",
    "math.",
    "numpy.",
    "os.path.",
    "time.",
    "wandb.",
    "warnings.",
    "torch.save",
)

Arm = Sequence[ast.AST]


def may_guard_calls(file: File, branch: ast.AST, arms: Sequence[Arm]) -> bool:
    """A rank that raises ends the job, and that is no hang."""
    is_caught = any(isinstance(outer, ast.Try) and outer.handlers for outer in file.ancestors(branch))
    if not is_caught and any(arm and _ends_the_rank(arm[-1]) for arm in arms):
        return False
    nodes = [node for arm in arms for node in arm]
    jumps = {type(part) for node in nodes for part in ast.walk(node)}
    if ast.Raise in jumps and is_caught:
        return True
    if ast.Return in jumps and (function := file.function_of(branch)):
        nodes += function.body
    if jumps & {ast.Break, ast.Continue}:
        nodes += [outer for outer in file.ancestors(branch) if isinstance(outer, ast.For | ast.While)][:1]
    return not _are_quiet(file, nodes, set())


def _ends_the_rank(node: ast.AST) -> bool:
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        status = call.args[0].value if call.args and isinstance(call.args[0], ast.Constant) else None
        return callee_name(call) in ("exit", "_exit") and bool(status)
    return isinstance(node, ast.Raise)


def _are_quiet(file: File, nodes: Arm, entered: set[Function]) -> bool:
    """Whatever is not known may communicate."""
    for call in calls_in(*nodes):
        name = callee_name(call)
        if isinstance(call.func, ast.Name) and name in file.functions:
            new = [function for function in file.functions[name] if function not in entered]
            if not _are_quiet(file, new, entered | set(new)):
                return False
        elif not file.full_name(call.func).startswith(_QUIET_MODULES) and not (
            name in BUILT_INS if isinstance(call.func, ast.Name) else _QUIET_METHODS.fullmatch(name)
        ):
            return False
    return True
