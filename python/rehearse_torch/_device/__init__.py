"""Computes a job's CUDA operators on the CPU, and logs each as a kernel.

Device memory is host memory, so a CPU kernel can work on the very bytes of a CUDA tensor. `registration` puts
our kernels in PyTorch's dispatcher, `operators` runs them, and every access passes through `launcher`.
"""

from collections.abc import Callable

from rehearse_torch._device import compiled, cudnn, flex_attention, generators, registration, triton_kernels
from rehearse_torch._device.launcher import Launcher
from rehearse_torch._log import Log

_launchers: list[Launcher] = []


def install(log: Log, after_kernel: Callable[[], None]) -> Launcher:
    """Starts no thread and leaves CUDA uninitialised, so the process can still fork."""
    launcher = Launcher(log, after_kernel)
    _launchers.append(launcher)
    triton_kernels.install(launcher)  # First, since importing the compiler defines Triton kernels.
    compiled.install(log)
    flex_attention.install(log)
    registration.install(launcher)
    generators.install()
    cudnn.switch_off()
    return launcher


def begin() -> None:
    """Starts the thread that computes work which was put off."""
    for launcher in _launchers:
        launcher.start_worker()
