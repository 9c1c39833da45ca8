from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import Mock

import pytest
import torch
import torch.distributed as dist
from torch.distributed import pipelining
from torch.distributed.pipelining import schedules
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.torch_version import TorchVersion

from rehearse_torch import check_schedule

# Rank 0 posts its receives from rank 2 ahead of a send to rank 1 that they depend on.
EARLY_RECEIVES = """\
0F0,0SEND_F0,3RECV_F0,3RECV_F1,0F1,0SEND_F1,3F0,3F1,3B0,3SEND_B0,3B1,3SEND_B1,3REDUCE_GRAD,\
0RECV_B0,0B0,0RECV_B1,0B1,0REDUCE_GRAD
1RECV_F0,1F0,1SEND_F0,1RECV_F1,1F1,1SEND_F1,\
1RECV_B0,1B0,1SEND_B0,1RECV_B1,1B1,1SEND_B1,1REDUCE_GRAD
2RECV_F0,2F0,2SEND_F0,2RECV_F1,2F1,2SEND_F1,\
2RECV_B0,2B0,2SEND_B0,2RECV_B1,2B1,2SEND_B1,2REDUCE_GRAD
"""


@pytest.fixture(autouse=True)
def _rank_0(request: pytest.FixtureRequest) -> Iterator[None]:
    dist.init_process_group("fake", rank=0, world_size=getattr(request, "param", 2), store=FakeStore())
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


@pytest.fixture
def early_receives(tmp_path: Path) -> Any:
    path = tmp_path / "early_receives.csv"
    path.write_text(EARLY_RECEIVES)
    schedule = schedules._PipelineScheduleRuntime([stage(0, 4), stage(3, 4)], 2)
    schedule._load_csv(str(path), format="compute_comms")
    return schedule


@pytest.mark.parametrize("_rank_0", [3], indirect=True)
@pytest.mark.parametrize(
    ("version", "hangs_under"),
    [
        ("2.10.0", ["nccl", "nccl-lazy"]),
        ("2.11.0+cu128", ["nccl", "nccl-lazy"]),
        ("2.12.0", ["nccl"]),
        ("2.13.0", ["nccl"]),
        ("2.14.1+cpu", ["nccl"]),
    ],
)
def test_releases_that_batch_have_one_queue(
    program: str, early_receives: Any, monkeypatch: pytest.MonkeyPatch, version: str, hangs_under: list[str]
) -> None:
    monkeypatch.setattr(torch, "__version__", TorchVersion(version))
    for backend in ("nccl", "nccl-lazy", "gloo"):
        if backend in hangs_under:
            with pytest.raises(AssertionError, match=r"error\[hang\]"):
                check_schedule(early_receives, backend=backend, program=program)
        else:
            check_schedule(early_receives, backend=backend, program=program)


def test_the_installed_release_batches_as_assumed(monkeypatch: pytest.MonkeyPatch) -> None:
    batch = Mock(return_value=[])
    monkeypatch.setattr(dist, "batch_isend_irecv", batch)
    schedules._batch_p2p([dist.P2POp(dist.isend, torch.zeros(1), 1)])
    assert batch.called == (torch.__version__ < "2.12")


@pytest.mark.parametrize("name", ["nccl-lazy", "cpu:gloo,cuda:nccl-lazy"])
def test_pytorchs_own_nccl_lazy_is_not_ours(program: str, monkeypatch: pytest.MonkeyPatch, name: str) -> None:
    schedule = pipelining.ScheduleGPipe(stage(0, 2), 4)
    monkeypatch.setattr(dist, "get_backend", lambda _group: name)
    with pytest.raises(ValueError, match="PyTorch's own `nccl-lazy`"):
        check_schedule(schedule, backend="nccl-lazy", program=program)
    check_schedule(schedule, backend="nccl", program=program)
