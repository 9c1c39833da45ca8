"""The text of the user's files."""

import ast
import itertools
import linecache
from collections.abc import Iterator
from functools import cache

from rehearse_torch._stacks import absolute_path

Function = ast.FunctionDef | ast.AsyncFunctionDef


class File:
    def __init__(self, path: str) -> None:
        try:
            self.tree = ast.parse(text_of(path))
        except (SyntaxError, ValueError, RecursionError):  # It has changed since it ran, or is no file.
            self.tree = ast.parse("")
        self.nodes = list(ast.walk(self.tree))
        self._parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        self.statements = [node for node in self.nodes if isinstance(node, ast.stmt)]
        self.functions: dict[str, list[Function]] = {}
        self.imports: dict[str, str] = {}  # What each name stands for.
        for node in self.statements:
            if isinstance(node, Function):
                self.functions.setdefault(node.name, []).append(node)
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    self.imports[alias.asname or module] = module
            elif isinstance(node, ast.ImportFrom):
                self.imports |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    def function_of(self, node: ast.AST) -> Function | None:
        return next((outer for outer in self.ancestors(node) if isinstance(outer, Function)), None)

    def statement_at(self, line: int) -> ast.stmt | None:
        """The outermost one whose own expressions are on that line."""
        for statement in self.statements:
            if any(e.lineno <= line <= (e.end_lineno or 0) for e in expressions_of(statement)):
                return statement
        return next((statement for statement in self.statements if statement.lineno == line), None)

    def sure_value(self, name: ast.Name) -> ast.expr | None:
        """What the variable was last assigned on every way to this use of it, if that is one expression."""

        def sets_it(node: ast.AST) -> bool:
            stored = (part for part in ast.walk(node) if isinstance(getattr(part, "ctx", None), ast.Store))
            return any(isinstance(part, ast.Name) and part.id == name.id for part in stored)

        for inner, outer in itertools.pairwise((name, *self.ancestors(name))):
            blocks = (getattr(outer, field, None) for field in ("body", "orelse", "finalbody"))
            block = next((block for block in blocks if isinstance(block, list) and inner in block), [inner])
            if setter := next(filter(sets_it, reversed(block[: block.index(inner)])), None):
                return setter.value if isinstance(setter, ast.Assign) else None
            if isinstance(outer, Function) or (isinstance(outer, ast.For | ast.While) and sets_it(outer)):
                break
        return None

    def full_name(self, node: ast.expr) -> str:
        """Such as `torch.distributed.barrier`, or empty if it begins with no imported name."""
        if isinstance(node, ast.Attribute):
            return f"{owner}.{node.attr}" if (owner := self.full_name(node.value)) else ""
        return self.imports.get(node.id, "") if isinstance(node, ast.Name) else ""


parsed = cache(File)


def text_of(path: str) -> str:
    return "".join(linecache.getlines(absolute_path(path)))


def expressions_of(statement: ast.stmt) -> list[ast.expr]:
    """Without those of the statements within it."""
    return [child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr)]


def callee_name(call: ast.Call) -> str:
    """Its last part."""
    callee = call.func
    return (
        callee.attr
        if isinstance(callee, ast.Attribute)
        else callee.id
        if isinstance(callee, ast.Name)
        else ""
    )


def calls_in(*nodes: ast.AST) -> list[ast.Call]:
    return [part for node in nodes for part in ast.walk(node) if isinstance(part, ast.Call)]
