"""PyTorch's way into `rehearse`. All but `check_schedule` serves `rehearse capture`, and is private."""

from rehearse_torch._schedule import check_schedule

__all__ = ["check_schedule"]
