"""Our CUDA kernel for an ATen operator."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rehearse_torch._device import generators, native, waits
from rehearse_torch._device.kernels import cpu_kernel, draws_numbers
from rehearse_torch._device.launcher import Launcher, first_line, is_our_limit
from rehearse_torch._device.memory import CPU, Layout, host_view, map_tensors, tensors_in
from rehearse_torch._device.plans import Plan, Planner, plan_from, zeros_like
from rehearse_torch._device.schemas import Schema


class Operator:
    """Call it inside `Unseen`."""

    def __init__(self, name: str, launcher: Launcher) -> None:
        self._schema = Schema(name)
        self._launcher = launcher
        self._compute = cpu_kernel(self._schema)
        self._planner = Planner(self._schema, self._compute)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        values = self._schema.bind(args, kwargs)
        previous = torch.cuda._exchange_device(self._device_of(values))
        try:
            wait = waits.wait_of(self._schema, values)
            if wait is waits.Wait.FOR_SIZES:
                return self._run_sized_by_values(values)
            if wait is waits.Wait.BEFORE:
                waits.wait_for_stream()
            results = self._run(values)
            if wait is waits.Wait.AFTER:
                waits.wait_for_stream()
            return results
        finally:
            torch.cuda._maybe_exchange_device(previous)

    def _device_of(self, values: list[Any]) -> int:
        """Refuses tensors on different devices, where CUDA does. A CPU tensor without axes is a number."""
        schema = self._schema
        outs = tensors_in([values[i] for i in schema.written(values)])
        devices = {t.get_device() for t in tensors_in(values) if t.is_cuda or t.dim()}
        devices.update(t.get_device() for t in outs)
        if len(devices) > 1 and schema.base not in waits.TAKE_HOST_TENSORS:
            native.refuse_mixed_devices(schema, values)
        if devices:
            return max(devices)
        index = schema.named(values)["device"].index
        return torch.cuda.current_device() if index is None else int(index)

    def _run(self, values: list[Any]) -> Any:
        plan = self._unless_gap(partial(self._planner.plan, values))
        results, outputs = self._allocate(plan, values)
        generator = self._draw(values)
        reads, writes = self._schema.accesses(values)
        compute: Callable[[], object]
        if self._launcher.skipping.skips(plan.most_bytes, reads, writes):
            compute = self._launcher.skipping.placeholder(self._schema.base, tensors_in(outputs))
        else:
            call = partial(self._call, self._on_host(values, host_view), generator)
            compute = partial(_store_results, map_tensors(host_view, outputs), call)
        made = tensors_in(outputs[len(self._schema.outs) :])
        self._launcher.launch(self._schema.base, plan.flops, reads, writes + made, compute)
        return results

    def _run_sized_by_values(self, values: list[Any]) -> Any:
        """One kernel reads the arguments, the host waits for it, and another writes the outputs."""
        name, launcher = self._schema.base, self._launcher
        reads, _ = self._schema.accesses(values)
        launcher.launch(name, sum(tensor.numel() for tensor in reads), reads, [], None)
        waits.wait_for_stream()
        is_skipped = launcher.skipping.skips(max(tensor.nbytes for tensor in reads), reads)
        on_host = self._on_host(values, zeros_like if is_skipped else host_view)
        computed = self._unless_gap(partial(self._schema.call, self._compute, on_host))
        results, outputs = self._allocate(plan_from(self._schema, on_host, computed), values)
        if writes := tensors_in(outputs):
            sources = self._outputs_of(on_host, computed)
            launcher.launch(name, 0, [], writes, partial(_store, map_tensors(host_view, outputs), sources))
        return results

    def _unless_gap(self, function: Callable[[], Any]) -> Any:
        try:
            return function()
        except Exception as error:
            if is_our_limit(error):
                self._launcher.gap(f"the operator {self._schema.base} ({first_line(error)[:100]})")
            raise

    def _allocate(self, plan: Plan, values: list[Any]) -> tuple[Any, list[Any]]:
        """Returns the operator's results, and its outputs: the `out=` arguments, then the new results."""
        schema = self._schema
        outs = [values[i] for i in schema.outs]
        for out, planned in zip(tensors_in(outs), tensors_in(plan.outs), strict=True):
            if out.shape != planned.shape:
                out.resize_(Layout.of(planned).span()).as_strided_(planned.shape, planned.stride())
        made = map_tensors(lambda t: native.allocate(Layout.of(t), self._launcher), plan.results)
        results = [new if i is None else values[i] for new, i in zip(made, schema.returned, strict=True)]
        return schema.as_returned(results), outs + made

    def _draw(self, values: list[Any]) -> torch.Generator | None:
        if not draws_numbers(self._schema, values):
            return None
        return generators.draw(self._schema.named(values).get("generator"))

    def _on_host(self, values: list[Any], view: Callable[[Tensor], Tensor]) -> list[Any]:
        """A CPU tensor is copied, since a kernel takes its value at the launch."""
        on_host: list[Any] = map_tensors(lambda t: view(t) if t.is_cuda else t.clone(), values)
        for i in self._schema.outs:  # A CPU kernel may resize these, which a view cannot bear.
            on_host[i] = map_tensors(lambda t: torch.empty(t.shape, dtype=t.dtype, device=CPU), values[i])
        self._schema.replace(on_host, "device", CPU)
        return on_host

    def _call(self, on_host: list[Any], generator: torch.Generator | None) -> list[Any]:
        compute = self._compute
        self._schema.replace(on_host, "generator", generator)
        if generator and "generator" not in self._schema.names:
            compute = partial(compute, generator=generator)
        return self._outputs_of(on_host, self._schema.call(compute, on_host))

    def _outputs_of(self, on_host: list[Any], results: Any) -> list[Any]:
        return [on_host[i] for i in self._schema.outs] + self._schema.as_list(results)


def _store_results(targets: Sequence[Any], call: Callable[[], Sequence[Any]]) -> None:
    _store(targets, call())


def _store(target: Any, source: Any) -> None:
    """Copies what the CPU has computed to the planned outputs, in their dtypes and strides."""
    if isinstance(target, Sequence):
        for pair in zip(target, source, strict=True):
            _store(*pair)
    elif not isinstance(target, Tensor) or not target.numel():
        return
    elif source is None or not source.numel():  # Only CUDA has this output.
        target.zero_()
    elif source.numel() == target.numel():
        target.copy_(source if source.shape == target.shape else source.reshape(target.shape))
    else:
        raise NotImplementedError(f"the CPU gives {list(source.shape)} for {list(target.shape)}")
