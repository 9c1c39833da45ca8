"""PyTorch's dtypes in the call log."""

import torch

# In the order of their numbers in the log.
_LOGGED = (
    torch.float32,
    torch.float64,
    torch.int64,
    torch.bool,
    torch.float16,
    torch.bfloat16,
    torch.int32,
    torch.int8,
    torch.uint8,
)
_NUMBERS = {dtype: number for number, dtype in enumerate(_LOGGED)}

used: set[torch.dtype] = set()  # The coarsest says how much rounding to expect.


def logged_dtype(dtype: torch.dtype) -> torch.dtype:
    """A dtype that the log lacks is counted in bytes."""
    return dtype if dtype in _NUMBERS else torch.uint8


def dtype_number(dtype: torch.dtype) -> int:
    used.add(dtype)
    return _NUMBERS[logged_dtype(dtype)]
