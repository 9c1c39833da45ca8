#!/usr/bin/env python3
"""Compares GraphNet samples' outputs in PyTorch and in `rehearse run`, on the same inputs and weights.

It executes the samples' Python, so give it only samples that you trust. PyTorch computes on the CPU, with
float32 in place of 16-bit reals. An error is the largest difference over the same output's largest value.
"""

import argparse
import ast
import math
import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

CUT_TABLE_ROWS = 512
CUT_OUTPUTS = 4
CONSTANTS = {"torch": torch, "device": torch.device, "inf": math.inf, "nan": math.nan}


@dataclass
class Sample:
    folder: Path
    forward: ast.FunctionDef
    facts: dict[str, dict[str, Any]]  # The fields of each argument's class.
    cuts: list[str]

    def arguments(self) -> list[str]:
        return [argument.arg for argument in self.forward.args.args[1:]]


def portable(text: str) -> str:
    text = re.sub(r"torch\.b?float16", "torch.float32", text)
    return re.sub(r'type="cuda",\s*index=\d+', 'type="cpu"', text)


def read_sample(folder: Path) -> Sample:
    scope: dict[str, Any] = dict(CONSTANTS)
    for path in (folder / "weight_meta.py", folder / "input_meta.py"):
        if path.exists():
            exec(portable(path.read_text()), scope)
    classes = [vars(value) for value in scope.values() if isinstance(value, type) and hasattr(value, "shape")]
    facts = {one["name"]: {key: one[key] for key in one if not key.startswith("_")} for one in classes}
    module = ast.parse(portable((folder / "model.py").read_text()))
    forward = next(node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))
    for argument in forward.args.args:
        argument.annotation = None
    return Sample(folder, forward, facts, [])


def assigned_name(statement: ast.stmt) -> str | None:
    is_simple = isinstance(statement, ast.Assign) and len(statement.targets) == 1
    target = statement.targets[0] if isinstance(statement, ast.Assign) and is_simple else None
    return target.id if isinstance(target, ast.Name) else None


def arguments_read(sample: Sample) -> Iterator[tuple[int, ast.expr, list[str]]]:
    """The position, the value and the arguments of each statement that does more than rename one."""
    aliases = {name: name for name in sample.arguments()}
    for position, statement in enumerate(sample.forward.body):
        value = getattr(statement, "value", None)
        name = assigned_name(statement)
        if name and isinstance(value, ast.Name) and value.id in aliases:
            aliases[name] = aliases[value.id]
        elif value is not None:
            names = [node.id for node in ast.walk(value) if isinstance(node, ast.Name)]
            yield position, value, [aliases[one] for one in names if one in aliases]


def cut_down(sample: Sample, most_elements: int) -> None:
    """Shortens large tables of tokens, and ends `forward` before it has read too many elements."""
    seen: set[str] = set()
    total = 0
    for position, value, names in arguments_read(sample):
        if isinstance(value, ast.Call) and ast.unparse(value.func).endswith(".embedding") and names:
            shape = sample.facts[names[-1]]["shape"]
            if len(shape) == 2 and shape[0] > 8 * CUT_TABLE_ROWS and math.prod(shape) > most_elements // 8:
                shape[0] = CUT_TABLE_ROWS
                sample.cuts.append(f"{CUT_TABLE_ROWS} tokens")
                value.args[2:3] = [ast.Constant(None)]  # The padding's index may lie past the end now.
        total += sum(math.prod(sample.facts[name]["shape"]) for name in set(names) - seen)
        if total > most_elements:
            sample.cuts.append(f"{position} of {len(sample.forward.body)} statements")
            del sample.forward.body[position:]
            return
        seen.update(names)


def keep_used_arguments(sample: Sample) -> None:
    used = {name for _, _, names in arguments_read(sample) for name in names}
    unused = set(sample.arguments()) - used - set(symbolic_sizes(sample))
    sample.forward.args.args = [one for one in sample.forward.args.args if one.arg not in unused]
    sample.forward.body = [
        one for one in sample.forward.body if getattr(getattr(one, "value", None), "id", None) not in unused
    ]


def symbolic_sizes(sample: Sample) -> dict[str, int]:
    """Arguments such as `s53`, which are the last symbolic sizes of the tensor that follows them."""
    path = sample.folder / "input_tensor_constraints.py"
    shapes = re.findall(
        r'\[([^\[\]]*S\d[^\[\]]*)\],\s*"(\w+)"',
        path.read_text() if path.exists() else "",
    )
    axes_of = {name: [axis.strip() for axis in axes.split(",")] for axes, name in shapes}
    sizes: dict[str, int] = {}
    waiting: list[str] = []
    for name in sample.arguments():
        if re.fullmatch(r"s\d+", name):
            waiting.append(name)
            continue
        pairs = reversed(list(zip(axes_of.get(name, []), sample.facts[name]["shape"], strict=False)))
        for length in {axis: length for axis, length in pairs if axis.startswith("S")}.values():
            if waiting:
                sizes[waiting.pop()] = length
    return sizes


def drawn(sample: Sample, name: str) -> torch.Tensor:
    facts = sample.facts[name]
    shape, dtype = facts["shape"], getattr(torch, facts["dtype"].removeprefix("torch."))
    generator = torch.Generator().manual_seed(zlib.crc32(name.encode()))
    least, most = facts.get("min_val"), facts.get("max_val")
    if facts.get("data") is not None:
        tensor = torch.tensor(facts["data"], dtype=dtype).reshape(shape)
    elif dtype.is_floating_point:
        # The metadata rounds a small deviation to 0, which would hide mistakes.
        deviation = max(facts.get("std") or 0, 0.02) if math.prod(shape) > 1 else 0
        tensor = torch.randn(shape, generator=generator, dtype=dtype) * deviation + (facts.get("mean") or 0)
        tensor = tensor.abs() + 0.01 if "running_var" in name else tensor
    else:
        tensor = torch.randint(
            int(least or 0),
            int(1 if most is None else most) + 1,
            shape,
            generator=generator,
        )
        tensor = tensor.to(dtype)
    if name.endswith("_eps") and tensor.dim() == 0:
        tensor = tensor.clamp(min=1e-12)  # The metadata rounds it to 0, which PyTorch may refuse.
    if name.endswith("input_ids_") and f"{CUT_TABLE_ROWS} tokens" in sample.cuts:
        tensor %= CUT_TABLE_ROWS
    if name.endswith("attention_mask_") and tensor.dim() == 2 and tensor.shape[1] > 2:
        tensor[0, 1] = tensor[0, -1] = 0  # The samples' own masks hide nothing.
    return tensor


def pytorch_outputs(sample: Sample, inputs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """It also makes `forward` return them under these names. A cut one returns its last tensors."""
    body = sample.forward.body
    last = body[-1]
    returned = ast.unparse(last.value) if isinstance(last, ast.Return) and last.value else None
    body[len(body) - bool(returned) :] = ast.parse("return locals()").body
    scope: dict[str, Any] = dict(CONSTANTS)
    exec(
        compile(
            ast.fix_missing_locations(ast.Module([sample.forward], [])),
            "model.py",
            "exec",
        ),
        scope,
    )
    values = {
        **symbolic_sizes(sample),
        **{name: tensor.clone() for name, tensor in inputs.items()},
    }
    with torch.no_grad():
        variables = scope["forward"](None, **values)
    computed = [assigned_name(body[position]) for position, _, _ in arguments_read(sample)]
    candidates = re.findall(r"\w+", returned) if returned else computed
    names = [name for name in candidates if name and isinstance(variables.get(name), torch.Tensor)]
    outputs = {f"output_{i}": name for i, name in enumerate(names if returned else names[-CUT_OUTPUTS:])}
    ending = [f"{output} = {name}" for output, name in outputs.items()] + [f"return ({', '.join(outputs)},)"]
    body[-1:] = ast.parse("\n".join(ending)).body
    return {output: variables[name] for output, name in outputs.items()}


def write_sample(sample: Sample, folder: Path) -> None:
    method = ast.unparse(sample.forward).replace("\n", "\n    ")
    (folder / "model.py").write_text(f"class GraphModule(torch.nn.Module):\n    {method}\n")
    with (folder / "weight_meta.py").open("w") as file:
        for name in sample.arguments():
            fields = {
                key: value for key, value in sample.facts[name].items() if key in ("name", "shape", "dtype")
            }
            file.write(f"class Meta_{name}:\n" + "".join(f"    {key} = {fields[key]!r}\n" for key in fields))
    if (constraints := sample.folder / "input_tensor_constraints.py").exists():
        shutil.copy(constraints, folder)


def error_between(ours: torch.Tensor, theirs: torch.Tensor) -> float:
    if ours.shape != theirs.shape or ours.is_floating_point() != theirs.is_floating_point():
        return math.inf
    ours, theirs = ours.double(), theirs.double()
    finite = theirs.isfinite()
    if not torch.allclose(ours[~finite], theirs[~finite], equal_nan=True):
        return math.inf
    if not finite.any():
        return math.nan if theirs.numel() else 0
    difference = (ours - theirs)[finite].abs().nan_to_num(math.inf, math.inf).max()
    return float(difference / theirs[finite].abs().max().clamp(min=sys.float_info.min))


def largest_error(program: str, sample: Sample) -> float:
    """It is NaN if an output has no finite number to compare."""
    keep_used_arguments(sample)
    sizes = symbolic_sizes(sample)
    inputs = {name: drawn(sample, name) for name in sample.arguments() if name not in sizes}
    expected = pytorch_outputs(sample, inputs)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_sample(sample, folder)
        command = [
            program,
            "run",
            ".",
            "--set",
            "ranks=1",
            "--out",
            "out",
            "--timeout",
            "600",
        ]
        for number, (name, tensor) in enumerate(inputs.items()):
            is_narrow = not tensor.is_floating_point() and tensor.dtype != torch.bool
            np.save(
                folder / f"{number}.npy",
                (tensor.long() if is_narrow else tensor).numpy(),
            )
            command += ["--feed", f"{name}={number}.npy"]
        ran = subprocess.run(
            command,
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=1800,
            check=False,
        )
        if ran.returncode != 0:
            raise RuntimeError((ran.stderr + ran.stdout).strip())
        errors = [
            error_between(
                torch.from_numpy(np.load(next(folder.glob(f"out/{name}.rank*")))),
                tensor,
            )
            for name, tensor in expected.items()
        ]
    return float(np.max(errors))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the `rehearse` to try")
    parser.add_argument(
        "folders",
        type=Path,
        nargs="+",
        help="samples, or folders that hold them at any depth",
    )
    parser.add_argument(
        "--most-elements",
        type=int,
        default=100_000_000,
        help="cut samples that read more",
    )
    parser.add_argument("--tolerance", type=float, default=1e-4)
    options = parser.parse_args()
    folders = [path.parent for folder in options.folders for path in sorted(folder.rglob("model.py"))]
    agreeing = 0
    for folder in folders:
        try:
            sample = read_sample(folder)
            cut_down(sample, options.most_elements)
            error = largest_error(str(options.program.resolve()), sample)
        except Exception as failure:  # A sample may raise anything.
            print(
                f"{folder}\tfailed\t{type(failure).__name__}: {str(failure)[:400]!r}",
                flush=True,
            )
            continue
        agreeing += error <= options.tolerance
        print(
            f"{folder}\t{error:.1e}\t{', '.join(dict.fromkeys(sample.cuts)) or 'whole'}",
            flush=True,
        )
    print(f"{agreeing} of {len(folders)} samples agree within {options.tolerance:g}")
    return 0 if folders and agreeing == len(folders) else 1


if __name__ == "__main__":
    sys.exit(main())
