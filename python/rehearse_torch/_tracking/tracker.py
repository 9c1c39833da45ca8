"""Puts the parts of this package together."""

from rehearse_torch import _native
from rehearse_torch._device.launcher import Launcher
from rehearse_torch._host import _accesses, _gloo
from rehearse_torch._log import Log
from rehearse_torch._tracking import call_sites
from rehearse_torch._tracking.host_memory import HostMemory
from rehearse_torch._tracking.kernels import Kernels
from rehearse_torch._tracking.parameters import Parameters
from rehearse_torch._tracking.reads import Reads
from rehearse_torch._tracking.unwritten import Unwritten


class Tracker:
    """Make it after all other hooks. A build of PyTorch without CUDA has no `launcher`."""

    def __init__(self, log: Log, launcher: Launcher | None) -> None:
        self._log = log
        self._unwritten = Unwritten(log)
        if _native.most_bytes_computed() < 2**48:  # With `--shapes-only`, values mean nothing.
            return
        reads = Reads(log, self._unwritten, launcher)
        _accesses.on_download = reads.note_download
        _gloo.on_host_call = reads.note_host_call
        host = HostMemory(self._unwritten, launcher)
        _accesses.on_upload = host.note_upload
        parameters = Parameters(self._unwritten, host, launcher)
        if launcher:
            launcher.follower = Kernels(self._unwritten, parameters, reads)

    def finish(self) -> None:
        """Call it before the log ends."""
        self._unwritten.write_arrivals()
        call_sites.write(self._log)
