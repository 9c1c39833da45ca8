"""Calls a library that the virtual GPU does not stand in for, and fails when that does."""

import torch

torch.ones(1, device="cuda")
torch.cuda.current_blas_handle()
