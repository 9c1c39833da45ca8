"""Finds, in the user's text, the branches that a value which the host has just read may decide.

It only chooses what to try, since a finding needs a run in which the calls stop matching. So it may follow a
value too far, and pays little heed to the order of statements.
"""

import ast
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from types import FrameType
from typing import NamedTuple

import torch

from rehearse_torch._stacks import is_users
from rehearse_torch._tracking.guards import BUILT_INS, may_guard_calls
from rehearse_torch._tracking.syntax import File, Function, callee_name, calls_in, expressions_of, parsed

_READS = frozenset(("item", "tolist", "numpy", "float", "int", "bool"))
_SELECTIONS = frozenset(("nonzero", "where", "argwhere", "masked_select"))
_SIZES = frozenset(("len", "numel", "nelement", "size", "shape"))
_STORING = frozenset(("append", "extend", "add", "insert"))


class Level(IntEnum):
    """How an expression depends on the read."""

    NONE = 0
    SHAPE = 1  # It is a tensor whose size does.
    HOLDER = 2  # It is an object that has been given the value.
    VALUE = 3  # It is the value itself.
    DERIVED = 4


class Branch(NamedTuple):
    file: str
    function: str
    line: int
    tests: tuple[ast.expr, ...]  # The parts of its condition, or of flags that it uses, that test the value.
    is_exact: bool  # They test the value itself.


def decided_by(frame: FrameType, level: Level) -> list[Branch]:
    """Those that may guard a call. A value that is returned is followed into the caller."""
    if not is_users(frame.f_code.co_filename):
        return []
    found, returned = _follow(frame.f_code.co_filename, frame.f_lineno, level, "")
    while returned and frame.f_back and is_users(frame.f_back.f_code.co_filename):
        callee, frame = frame.f_code.co_name, frame.f_back
        more, returned = _follow(frame.f_code.co_filename, frame.f_lineno, returned, callee)
        known = {(branch.file, branch.line) for branch in found}
        found = found + [branch for branch in more if (branch.file, branch.line) not in known]
    return found


@cache
def _follow(path: str, line: int, level: Level, callee: str) -> tuple[list[Branch], Level]:
    """Also gives the level of what the line's function returns."""
    file = parsed(path)
    source = file.statement_at(line)
    if source is None or isinstance(source, ast.Assert):
        return [], Level.NONE
    flow = _Flow(file, _reads_in(source, level, callee), level, file.function_of(source))
    return list(flow.branches(path)), flow.result


def _reads_in(statement: ast.stmt, level: Level, callee: str) -> set[ast.AST]:
    """The parts that may have made the read. `if x > 0` shows none, so there it is the whole."""
    whole = [e for e in expressions_of(statement) if not isinstance(getattr(e, "ctx", None), ast.Store)]
    names = {callee} if callee else _SELECTIONS if level == Level.SHAPE else _READS
    found: set[ast.AST] = {call for call in calls_in(*whole) if callee_name(call) in names}
    if level == Level.SHAPE and not callee:
        found |= {part for e in whole for part in ast.walk(e) if isinstance(part, ast.Subscript)}
    return found or set(whole)


class _Flow:
    def __init__(self, file: File, reads: set[ast.AST], level: Level, function: Function | None) -> None:
        self._file = file
        self._function = function
        self._reads = reads
        self._level = level
        # A variable is known by its function and its name, and an attribute by its name alone.
        self._levels: dict[tuple[Function | None, str], Level] = {}
        self._flags: list[tuple[ast.expr, Function | None]] = []  # Conditions on which variables depend.
        self._returned: dict[str, Level] = {}  # By the other functions.
        self.result = Level.NONE  # Of the read's own function, whose true caller the stack knows.
        scopes = [(statement, file.function_of(statement)) for statement in file.statements]
        before = None
        while before != (self._levels, self._returned):
            before = (dict(self._levels), dict(self._returned))
            self._flags.clear()
            for statement, scope in scopes:
                self._spread(statement, scope)

    def branches(self, path: str) -> Iterator[Branch]:
        for node in self._file.nodes:
            if isinstance(node, ast.If | ast.While):
                condition, arms = node.test, [list[ast.AST](node.body), list[ast.AST](node.orelse)]
            elif isinstance(node, ast.IfExp):
                condition, arms = node.test, [[node.body], [node.orelse]]
            elif isinstance(node, ast.For):
                condition, arms = node.iter, [list(node.body)]
            else:
                continue
            scope = self._file.function_of(node)
            level = self._of(condition, scope)
            if isinstance(node, ast.For):  # A list of values has one length whatever they are.
                is_counted = isinstance(condition, ast.Call) and callee_name(condition) == "range"
                decides = level in (Level.SHAPE, Level.DERIVED) or (is_counted and level == Level.VALUE)
            else:
                decides = level >= Level.VALUE
            if decides and may_guard_calls(self._file, node, arms):
                yield self._branch(path, node.lineno, condition, scope)

    def _branch(self, path: str, line: int, condition: ast.expr, scope: Function | None) -> Branch:
        tests = [(test, scope) for test in self._tests_in(condition, scope)]
        if any(not _is_test(test) and self._of(test, scope) > Level.VALUE for test, _ in tests):
            behind = [(test, s) for flag, s in self._flags for test in self._tests_in(flag, s)]
            tests = [(test, s) for test, s in behind if _is_test(test)] or tests
        is_exact = all(self._tests_value_itself(test, s) for test, s in tests)
        name = scope.name if scope else "<module>"
        return Branch(path, name, line, tuple(test for test, _ in tests), is_exact)

    def _tests_in(self, node: ast.expr, scope: Function | None) -> list[ast.expr]:
        if isinstance(node, ast.BoolOp):
            return [test for part in node.values for test in self._tests_in(part, scope)]
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self._tests_in(node.operand, scope)
        return [node] if node in self._reads or self._of(node, scope) or self._is_within_read(node) else []

    def _is_within_read(self, node: ast.AST) -> bool:
        return not self._reads.isdisjoint(self._file.ancestors(node))

    def _tests_value_itself(self, test: ast.expr, scope: Function | None) -> bool:
        if isinstance(test, ast.Compare):
            return Level.VALUE in (self._of(side, scope) for side in (test.left, *test.comparators))
        return _is_test(test) or self._of(test, scope) == Level.VALUE

    def _spread(self, statement: ast.stmt, scope: Function | None) -> None:
        if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign) and statement.value:
            level = self._of(statement.value, scope)
            if isinstance(statement, ast.AugAssign):
                level = _changed(level)
            if level:
                self._flags.append((statement.value, scope))
            for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
                self._assign(target, level, scope)
        elif isinstance(statement, ast.For):
            level = self._of(statement.iter, scope)
            self._assign(statement.target, level if level >= Level.VALUE else Level.NONE, scope)
        elif isinstance(statement, ast.Return) and statement.value and scope:
            self._return(scope, self._of(statement.value, scope))
        elif isinstance(statement, ast.If) and self._of(statement.test, scope) >= Level.VALUE:
            self._spread_outcome(statement, scope)
        for call in calls_in(*expressions_of(statement)):
            self._pass_on(call, scope, isinstance(statement, ast.Expr) and call is statement.value)

    def _spread_outcome(self, branch: ast.If, scope: Function | None) -> None:
        """What is set or returned on one way only depends on the condition."""
        self._flags.append((branch.test, scope))
        for part in (part for inner in (*branch.body, *branch.orelse) for part in ast.walk(inner)):
            if isinstance(part, ast.Name | ast.Attribute | ast.Subscript) and isinstance(part.ctx, ast.Store):
                self._assign(part, Level.DERIVED, scope)
            elif isinstance(part, ast.Return) and scope:
                self._return(scope, Level.DERIVED)
            elif isinstance(part, ast.Call) and isinstance(part.func, ast.Attribute):
                self._assign(
                    part.func.value, Level.DERIVED if part.func.attr in _STORING else Level.NONE, scope
                )

    def _pass_on(self, call: ast.Call, scope: Function | None, is_statement: bool) -> None:
        levels = [self._of(argument, scope) for argument in call.args]
        named = {keyword.arg or "": self._of(keyword.value, scope) for keyword in call.keywords}
        if not any((*levels, *named.values())):
            return
        functions = self._file.functions.get(callee_name(call), [])
        for function in functions:
            names = [argument.arg for argument in function.args.args if argument.arg not in ("self", "cls")]
            for name, level in (*zip(names, levels, strict=False), *named.items()):
                self._raise((function, name), level)
        owner = call.func.value if isinstance(call.func, ast.Attribute) else call.func
        is_given_value = is_statement and max((*levels, *named.values())) >= Level.VALUE
        if is_given_value and not functions and not self._file.full_name(owner):
            self._assign(owner, Level.DERIVED if callee_name(call) in _STORING else Level.HOLDER, scope)

    def _return(self, function: Function, level: Level) -> None:
        if function is self._function:
            self.result = max(self.result, level)
        elif level > self._returned.get(function.name, Level.NONE):
            self._returned[function.name] = level

    def _assign(self, target: ast.expr, level: Level, scope: Function | None) -> None:
        if isinstance(target, ast.Name) and target.id not in ("self", "print"):
            self._raise((scope, target.id), level)
        elif isinstance(target, ast.Attribute):
            self._raise((None, f".{target.attr}"), level)
        elif isinstance(target, ast.Subscript) and level >= Level.VALUE:
            self._assign(target.value, level, scope)
        elif isinstance(target, ast.Tuple | ast.List):
            for part in target.elts:
                self._assign(part, level, scope)

    def _raise(self, variable: tuple[Function | None, str], level: Level) -> None:
        if level > self._levels.get(variable, Level.NONE):
            self._levels[variable] = level

    def _of(self, node: ast.AST, scope: Function | None) -> Level:
        if node in self._reads:
            is_test = isinstance(node, ast.Compare | ast.BoolOp | ast.UnaryOp | ast.ListComp | ast.IfExp)
            return _changed(self._level) if is_test else self._level
        if isinstance(node, ast.Name):
            level = self._levels.get((scope, node.id)) or self._levels.get((None, node.id), Level.NONE)
            return Level.NONE if level and self._holds_another_read(node, scope) else level
        if isinstance(node, ast.Attribute):
            return self._levels.get((None, f".{node.attr}")) or _of_member(
                self._of(node.value, scope), node.attr
            )
        if isinstance(node, ast.Call):
            return self._of_call(node, scope)
        if isinstance(node, ast.Subscript):
            return self._of(node.value, scope) or _only_shape(self._of(node.slice, scope))
        if isinstance(node, ast.NamedExpr):
            self._assign(node.target, self._of(node.value, scope), scope)
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot):
            return Level.NONE
        level = max((self._of(child, scope) for child in ast.iter_child_nodes(node)), default=Level.NONE)
        return level if isinstance(node, ast.Tuple | ast.List | ast.Dict | ast.NamedExpr) else _changed(level)

    def _holds_another_read(self, name: ast.Name, scope: Function | None) -> bool:
        """One variable often serves several reads in turn, and each has its own branches."""
        value = self._file.sure_value(name)
        is_read = value and any(callee_name(call) in _READS | _SELECTIONS for call in calls_in(value))
        return bool(value and (is_read or isinstance(value, ast.Subscript)) and not self._of(value, scope))

    def _of_call(self, call: ast.Call, scope: Function | None) -> Level:
        name = callee_name(call)
        given = max((self._of(part, scope) for part in (*call.args, *call.keywords)), default=Level.NONE)
        if self._file.full_name(call.func).startswith("torch."):  # A tensor's own read will be seen.
            return _only_shape(given)
        if name == "len":
            return Level.DERIVED if given in (Level.SHAPE, Level.DERIVED) else Level.NONE
        own = max(self._of(call.func, scope), self._returned.get(name, Level.NONE))
        return max(own, given if name in ("float", "int", "enumerate", "zip", "range") else _changed(given))


def _is_test(node: ast.expr) -> bool:
    is_call = isinstance(node, ast.Call) and callee_name(node) in ("isnan", "isinf", "isfinite")
    return is_call or isinstance(node, ast.Compare)


def _changed(level: Level) -> Level:
    return Level.DERIVED if level == Level.VALUE else Level.NONE if level == Level.HOLDER else level


def _only_shape(level: Level) -> Level:
    return level if level == Level.SHAPE else Level.NONE


def _of_member(owner: Level, name: str) -> Level:
    return Level.DERIVED if owner == Level.HOLDER or (owner == Level.SHAPE and name in _SIZES) else owner


def plain_sources(frame: FrameType) -> list[ast.expr]:
    """What the frame's line computes its values from, if surely with no call between."""
    return _plain_sources(frame.f_code.co_filename, frame.f_lineno)


@cache
def _plain_sources(path: str, line: int) -> list[ast.expr]:
    file = parsed(path)
    statement = file.statement_at(line)
    if statement is None or not _is_plain(file, *expressions_of(statement)):
        return []
    own = [other for other in file.statements if file.function_of(other) is file.function_of(statement)]
    calls = [call for other in own for call in calls_in(*expressions_of(other)) if not _is_plain(file, call)]
    handed_on = {name for call in calls for name in _names_in(*call.args, *call.keywords)}
    names = _names_in(*expressions_of(statement))
    for name in names:  # It grows.
        setters = [other for other in own if name in _names_in(*expressions_of(other), context=ast.Store)]
        if name not in handed_on and len(setters) == 1 and isinstance(setter := setters[0], ast.Assign):
            names += [n for n in _names_in(setter.value) if n not in names and _is_plain(file, setter.value)]
    parts = (part for expression in expressions_of(statement) for part in ast.walk(expression))
    return [*map(ast.Name, names), *(p for p in parts if isinstance(p, ast.Attribute | ast.Subscript))]


def _names_in(*nodes: ast.AST, context: type[ast.expr_context] = ast.Load) -> list[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    return [part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, context)]


def _is_plain(file: File, *nodes: ast.AST) -> bool:
    def is_arithmetic(call: ast.Call) -> bool:
        name, module = callee_name(call), file.full_name(call.func).rpartition(".")[0]
        if isinstance(call.func, ast.Name) or module:
            return module in ("math", "torch") or (not module and name in BUILT_INS)
        return hasattr(torch.Tensor, name) and name not in ("gather", "scatter", "apply_")

    return all(map(is_arithmetic, calls_in(*nodes)))
