"""One rank of `mpirun player.py LIBRARY FOLDER`, which plays the programs in FOLDER/programs.json in turn.

A scenario's scripts are Python, so they run as they stand, on NumPy arrays and the real library's calls.
How each program ends on this rank is a line of FOLDER/RANK.outcomes.
"""

import importlib
import json
import os
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from random_programs import GROUPS

RANK = int(os.environ["OMPI_COMM_WORLD_RANK"])


def feed(name: str, count: int) -> Any:
    """Whole numbers, so that a sum is the same in any order."""
    return np.random.default_rng(zlib.crc32(name.encode())).integers(1, 2**20, count).astype(np.float32)


KERNELS = {
    "feed": feed,
    "zeros": lambda count: np.zeros(count, np.float32),
    "add": np.add,
    "copy": lambda x, out: np.copyto(out, x),
    "concat": lambda *xs: np.concatenate(xs),
    "part": lambda x, index, parts: np.split(x, parts)[index],
}


def calls_on(library: Any) -> dict[str, Callable[..., Any]]:
    batched: list[Any] | None = None

    @contextmanager
    def batch() -> Iterator[None]:
        nonlocal batched
        batched = []
        yield
        for handle in batched:
            handle.wait()
        batched = None

    def message(name: str, *arguments: Any, **options: Any) -> None:
        if batched is None:
            getattr(library, name)(*arguments, **options)
        else:
            batched.append(getattr(library, "i" + name)(*arguments, **options))

    return {name: getattr(library, name) for name in dir(library)} | {
        "send": partial(message, "send"),
        "recv": partial(message, "recv"),
        "batch": batch,
        "wait": lambda handle: handle.wait(),
    }


def outputs_of(script: str, names: dict[str, Any]) -> dict[str, list[float]]:
    outputs = {}

    def fetch(name: str, x: Any, ranks: list[int] | None = None) -> None:
        if ranks is None or RANK in ranks:
            outputs[name] = x.tolist()

    exec(script, KERNELS | names | {"fetch": fetch})
    return outputs


def main(library_name: str, folder: Path) -> None:
    def report(outcome: str) -> None:
        with (folder / f"{RANK}.outcomes").open("a") as file:
            print(outcome, file=file)

    def give_up() -> None:
        report("hangs")
        os._exit(1)

    # Each Python has only one of the two libraries.
    library = importlib.import_module(f"{library_name}_calls").Library(RANK, GROUPS, folder)
    for program in json.loads((folder / "programs.json").read_text()):
        expected = outputs_of(program["reference"], {})
        watchdog = threading.Timer(program["patience_seconds"], give_up)
        watchdog.daemon = True
        watchdog.start()
        outputs = outputs_of(program["script"], calls_on(library) | {"rank": RANK})
        library.end_program()
        watchdog.cancel()
        report("right" if outputs == expected else "wrong")
    library.close()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
