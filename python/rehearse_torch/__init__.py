"""PyTorch's way into `rehearse`. What is not named here serves `rehearse capture`, and is private."""

from rehearse_torch._fetch import fetch
from rehearse_torch._schedule import check_schedule

__all__ = ["check_schedule", "fetch"]
