"""With at most 1024 bytes computed."""

import harness
import torch
from harness import watching


def check_large_operators_are_logged_but_not_computed():
    with watching() as seen:
        huge = torch.ones(1 << 15, 1, device="cuda") @ torch.ones(1, 1 << 15, device="cuda")
        wide = torch.ones(200, 1, device="cuda") + torch.ones(200, device="cuda")
    assert (seen.kernels[2].flops, huge.shape) == (2 << 30, (1 << 15, 1 << 15))
    assert wide[0, :2].tolist() == [0, 0]  # Only its output is large.
    assert seen.replacements == [("operators on more than 1024 bytes", "kernels that compute nothing")]
    assert (torch.ones(4, device="cuda") * 3).sum().item() == 12


def check_stale_bytes_do_not_steer_the_host():
    for size in (100, 500, 5000):
        stale = [torch.ones(256, dtype=torch.bool, device="cuda") for _ in range(100)]
        del stale
        x = torch.nn.init.trunc_normal_(torch.empty(size, device="cuda"), a=-1, b=1)
        assert x.isfinite().all() and not (x > 1).any()
    assert (x > 1).nonzero().shape == (0, 1)


def check_an_index_that_was_never_computed_is_no_crash():
    stale = [torch.full((128,), 99, device="cuda") for _ in range(100)]
    del stale
    indices = torch.zeros(1000, dtype=torch.int64, device="cuda")
    assert 99 in indices[-128:].tolist()
    assert torch.ones(4, device="cuda")[indices[-128:]].cpu().shape == (128,)


harness.begin()
harness.run_checks(globals())
