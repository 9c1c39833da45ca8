"""Which expressions make the host wait? PyTorch's CUDA code runs over empty launches, and then ours."""

import json
import warnings

import harness
import torch
import torch.nn.functional as F

EXPRESSIONS = """
x + 1; x + x[0]; x + number; x.sum(); x.max(0); x.argmax(); x.sort(); x.topk(2); x.cumsum(0); x.softmax(0)
x.median(); x.nanmedian(); x.nanmedian(0); x.kthvalue(2); x.mode(); x.roll(1); x.flip(0); x.clamp(x[0], x[1])
x[0].item(); x.tolist(); x.cpu(); x.to("cpu", torch.half); x.to("cpu", non_blocking=True); x.half()
host.cuda(); host.cuda(non_blocking=True); pinned.cuda(); pinned.cuda(non_blocking=True); x.copy_(number)
torch.tensor([1.0], device="cuda"); torch.arange(4, device="cuda"); torch.full((2,), 1, device="cuda")
x[i]; x[host]; x[[0, 1]]; x[mask]; x[mask.cpu()]; x[host_mask]; x[i[0]]; table[:, i]; table[i, i]; x[i[:0]]
put(x, 0, 1.0); put(x, slice(2), 1.0); put(x, 0, x[1]); put(x, i, 1.0); put(x, i, y[0]); put(x, host, y[0])
put(x, mask, 1.0); put(x, mask, number); put(x, mask, y[0]); put(x, host_mask, 1.0)
put(table, (..., mask[:4]), 0)
put(x, host_mask, y[0]); torch.isin(i, many, assume_unique=True)
x.index_put((i,), y, True); x.index_put((mask,), number, True); x.index_add(0, i, y); x.index_copy(0, i, y)
x.index_select(0, i); x.gather(0, i); x.scatter(0, i, y); x.scatter_add(0, i, y); x.take(i); x.put(i, y)
x.index_fill(0, i, 1); x.index_fill(0, i, y[0]); x.index_fill(0, i, number); x.fill_(y[0]); x.fill_(number)
x.masked_fill(mask, 1); x.masked_fill(mask, y[0]); x.masked_fill(mask, number); x.masked_scatter(mask, y)
x.nonzero(); x[:0].nonzero(); torch.where(mask); torch.where(mask, x, 0); x.masked_select(mask)
x.count_nonzero()
x.nonzero_static(size=2); i.unique(); i[:0].unique(); i.unique_consecutive(); table.unique(dim=0)
i.bincount(); i.bincount(minlength=4); i[:0].bincount(); x.histc(); x.histc(4, 0, 1)
x.repeat_interleave(2); x.repeat_interleave(i); x.repeat_interleave(ones, output_size=64)
x.equal(y); x.equal(x); x.equal(y[1:]); x.allclose(y); torch.isin(i, i[:2]); torch.isin(i, many)
torch.searchsorted(x, y); torch.searchsorted(x, y, sorter=i); torch.bucketize(x, y)
x.multinomial(1); x.multinomial(2, True); x.bernoulli(); x.clone().bernoulli_(number)
torch.randperm(9, device="cuda")
torch.normal(x, y); torch.normal(0, y); torch.normal(x, 1); torch.poisson(x); F.dropout(x)
F.one_hot(i); F.one_hot(i, 4); F.cross_entropy(table, i[:8]); F.nll_loss(learned, i[:8]).backward()
F.embedding(i, learned).sum().backward(); F.embedding(many, learned).sum().backward()
learned[i].sum().backward()
F.embedding(i, table, max_norm=1.0); F.embedding_bag(i.view(8, 8), learned).sum().backward()
F.layer_norm(learned, [4]).sum().backward(); F.batch_norm(learned, None, None, training=True).sum().backward()
torch.segment_reduce(x[:0], "sum", lengths=i); torch.segment_reduce(x, "sum", lengths=ones, unsafe=True)
torch.cat([x, y]); torch._chunk_cat([x, y], 0, 2); torch._foreach_add_([x], 1); torch._foreach_norm([x])
torch._foreach_mul_([x], y[0]); torch._foreach_copy_([x], [host_mask]); torch._assert_async(ones[0])
torch._foreach_add_([x], [y], alpha=y[0]); torch.nn.utils.clip_grad_norm_([learned], 1.0)
"""


def put(tensor, index, value):
    tensor[index] = value


def names():
    """Only copies fill them, since PyTorch's kernels compute nothing here."""
    on_host = {
        "x": torch.rand(64),
        "y": torch.rand(64),
        "table": torch.rand(8, 4),
        "i": torch.zeros(64, dtype=torch.int64),
        "ones": torch.ones(64, dtype=torch.int64),
        "many": torch.zeros(4000, dtype=torch.int64),
        "mask": torch.ones(64, dtype=torch.bool),
    }
    return {
        **{name: tensor.cuda() for name, tensor in on_host.items()},
        "learned": on_host["table"].cuda().requires_grad_(),
        "number": torch.tensor(0.5),
        "host": torch.zeros(3, dtype=torch.int64),
        "host_mask": on_host["mask"],
        "pinned": torch.zeros(3).pin_memory(),
        "torch": torch,
        "F": F,
        "put": put,
    }


def outcome(expression):
    """Without values PyTorch's code may raise, but only after it has waited for one."""
    torch.cuda.empty_cache()
    variables = names()
    with harness.watching() as seen:
        error = harness.error_of(lambda: eval(expression, variables))
    return "waits" if seen.waits else "goes on" if error == "no error" else error


harness.begin(with_kernels=False)
warnings.simplefilter("ignore")
torch.autograd.set_multithreading_enabled(False)
expressions = [expression for line in EXPRESSIONS.strip().splitlines() for expression in line.split("; ")]
pytorchs = {expression: outcome(expression) for expression in expressions}
harness.install_kernels()
ours = {expression: outcome(expression) for expression in expressions}
failures = {
    expression: f"PyTorch: {pytorchs[expression]}. Ours: {ours[expression]}."
    for expression in expressions
    if ours[expression] != pytorchs[expression] or ours[expression] not in ("waits", "goes on")
}
print(
    json.dumps(
        {"ran": len(ours), "waiting": list(ours.values()).count("waits"), "failures": failures}, indent=1
    )
)
