import itertools

import torch

from rehearse_torch._regions import overlaps, region_of


def test_overlap_is_exact_for_strided_views() -> None:
    whole = torch.arange(24)
    grid = whole.view(2, 3, 4)
    for view in (
        grid[:, 1],
        grid[..., ::3],
        grid.permute(2, 0, 1)[1:3],
        grid[1, 1, 1],
        grid[0, 0].expand(5, 4),
    ):
        for begin, end in itertools.combinations(range(25), 2):
            region = region_of(whole[begin:end])
            assert region is not None
            assert overlaps(view, region) == bool(((view >= begin) & (view < end)).any())
            assert not overlaps(view.clone(), region)
