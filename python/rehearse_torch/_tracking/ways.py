"""Chooses the values with which a branch may go the other way."""

import ast
import inspect
import math
import operator
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch import Tensor

from rehearse_torch._tracking.branches import Branch
from rehearse_torch._tracking.syntax import callee_name

Number = bool | int | float

_LARGE = 10_000
_MOST_WAYS = 3
_FOR_TESTS = {"isnan": math.nan, "isfinite": math.nan, "isinf": math.inf}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def other_values(branch: Branch, value: Number, frame: FrameType, variables: dict[str, Any]) -> list[Number]:
    """One for each test of the value that the text shows, and else a small and a large one."""
    if isinstance(value, bool):
        return [not value]
    found = [
        other
        for test in branch.tests
        for other in _values_for(test, value, branch.is_exact, frame.f_globals | variables)
        if isinstance(value, float) or math.isfinite(other)
    ]
    return list(dict.fromkeys(map(type(value), found or _extremes(value))))[:_MOST_WAYS]


def _extremes(value: Number) -> list[Number]:
    return [other for other in (0, _LARGE) if other != value]


def _values_for(test: ast.expr, value: Number, is_exact: bool, variables: dict[str, Any]) -> list[Number]:
    if isinstance(test, ast.Call) and callee_name(test) in _FOR_TESTS:
        return [_FOR_TESTS[callee_name(test)] if math.isfinite(value) else 0]
    if not isinstance(test, ast.Compare):
        return [int(not value)] if is_exact else [*_extremes(value), math.nan]
    left, right, holds = test.left, test.comparators[0], _COMPARISONS.get(type(test.ops[0]))
    if ast.dump(left) == ast.dump(right):
        return [math.nan]
    for side, bound in ((1, _number(right, variables)), (-1, _number(left, variables))):
        if is_exact and holds and bound is not None and len(test.ops) == 1:
            outcome = holds(*(value, bound)[::side])
            tried = (type(value)(x) for x in (0, bound, bound + 1, bound - 1) if _fits(x, value))
            return [x for x in tried if holds(*(x, bound)[::side]) != outcome][:1]
    return _extremes(value)


def _fits(number: Number, like: Number) -> bool:
    return isinstance(like, float) or math.isfinite(number)


def value_of(node: ast.expr, variables: dict[str, Any]) -> object:
    """Of a constant, or of a name with its attributes and entries. None of the job's code is run."""
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(value_of(node.value, variables), node.attr, None)
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        entries = value_of(node.value, variables)
        return dict.get(entries, node.slice.value) if isinstance(entries, dict) else None
    if isinstance(node, ast.Name):
        return variables.get(node.id)
    return node.value if isinstance(node, ast.Constant) else None


def _number(node: ast.expr, variables: dict[str, Any]) -> Number | None:
    number = value_of(node, variables)
    return number if isinstance(number, int | float) else None


def turn_value(view: Tensor, value: Number) -> str:
    """Returns the value in words. Of several counts only the first changes, as when one expert is idle."""
    if view.dtype != torch.bool and math.isfinite(value):
        limits = torch.finfo(view.dtype) if view.is_floating_point() else torch.iinfo(view.dtype)
        value = max(limits.min, min(value, limits.max))
    (view if view.is_floating_point() else view[(0,) * view.dim()]).fill_(value)
    return f"the value {value}"


def turn_mask(mask: Tensor) -> str:
    if mask.any():
        mask.zero_()
        return "a mask that picks nothing"
    mask[(0,) * mask.dim()] = 1
    return "a mask that picks one element"
