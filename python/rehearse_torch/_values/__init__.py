"""Reads a job's values at its optimisers' steps.

`replicas` logs digests of copies that are declared equal. Under `--eager`, `keeper` writes the values
themselves to a folder, and the run on one rank ends with a `comparison` of its own with the job's.
"""

import os
from pathlib import Path

from rehearse_torch import _native
from rehearse_torch._log import Log
from rehearse_torch._values import comparison, steps
from rehearse_torch._values.keeper import Keeper
from rehearse_torch._values.replicas import Replicas


class Values:
    """Making it starts no thread, so the ranks can be forked afterwards."""

    def __init__(self, log: Log) -> None:
        is_computed = "REHEARSE_GPU_MOST_COMPUTED" not in os.environ
        folder = os.environ.get("REHEARSE_VALUES")
        self._jobs_folder = os.environ.get("REHEARSE_VALUES_OF_JOB")  # Only the reference has it.
        self._replicas = Replicas(log) if is_computed else None
        self._keeper = Keeper(log, Path(folder)) if folder else None
        steps.install(log, [watcher for watcher in (self._replicas, self._keeper) if watcher])

    def break_off(self) -> None:
        """What has been read so far is right, and nothing later is."""
        if self._replicas:
            self._replicas.write(is_whole=False)

    def finish(self) -> None:
        """The script has ended well."""
        if self._replicas:
            self._replicas.read_last()
            _native.drain()
            self._replicas.write(is_whole=True)
        if self._keeper:
            kept = self._keeper.finish()
            if self._jobs_folder:
                comparison.write(Path(self._jobs_folder), kept)
