from collections.abc import Iterator
from typing import Any

import pytest
import torch
import torch.distributed as dist
from torch.distributed import pipelining
from torch.testing._internal.distributed.fake_pg import FakeStore

from rehearse_torch import check_schedule


@pytest.fixture(autouse=True)
def _rank_0_of_2() -> Iterator[None]:
    dist.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    yield
    dist.destroy_process_group()


def stage(index: int, count: int) -> Any:
    return pipelining.PipelineStage(torch.nn.Linear(2, 2), index, count, torch.device("cpu"))


def test_stock_schedules_are_proved(program: str) -> None:
    for schedule in (
        pipelining.ScheduleGPipe(stage(0, 2), 4),
        pipelining.Schedule1F1B(stage(0, 2), 4),
        pipelining.ScheduleInterleaved1F1B([stage(0, 4), stage(2, 4)], 4),
        pipelining.ScheduleZBVZeroBubble([stage(0, 4), stage(3, 4)], 4),
    ):
        check_schedule(schedule, program=program)


@pytest.mark.parametrize("backend", ["nccl", "gloo"])
def test_deferred_receives_swap_two_messages(program: str, backend: str) -> None:
    schedule = pipelining.ScheduleZBVZeroBubble([stage(0, 4), stage(3, 4)], 4, defer_pp_recv=True)
    with pytest.raises(AssertionError, match="swapped: `0SEND_F2` and `3SEND_B0`"):
        check_schedule(schedule, backend=backend, program=program)


def test_what_is_no_schedule_is_refused(program: str) -> None:
    with pytest.raises(TypeError, match="neither GPipe"):
        check_schedule(object(), program=program)
