"""The fused attentions: flash, memory-efficient and cuDNN's. Tensors are (batch, head, position, feature)."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rehearse_torch._device.kernels.precision import wide

_aten = torch.ops.aten
_LOGSUMEXP_ALIGNMENT = 32  # Of the memory-efficient kernel.


class _Attention(NamedTuple):
    query: Tensor
    key: Tensor
    value: Tensor
    bias: Tensor | None
    dropout: float
    is_causal: bool
    scale: float | None
    seed: Tensor  # Of the dropout, which the backward pass repeats.

    def forward(self) -> tuple[Tensor, Tensor]:
        """Returns the output, and the log of each row's sum of exponentials."""
        if self._suits_cpu_kernel():
            kernel = _aten._scaled_dot_product_flash_attention_for_cpu
            return kernel(*self._inputs(), 0.0, self.is_causal, **self._keywords())  # type: ignore[no-any-return]
        scores = self._scores()
        logsumexp = scores.logsumexp(-1).nan_to_num(neginf=0.0)  # A row may be wholly masked.
        weights = (scores - logsumexp.unsqueeze(-1)).exp() * self._kept(scores)
        return weights @ self._per_query_head(self.value), logsumexp

    def backward(
        self, grad: Tensor, output: Tensor, logsumexp: Tensor, *, for_bias: bool = False
    ) -> list[Any]:
        """Returns the gradients of the query, the key, the value and the bias."""
        grad, output = wide(grad).contiguous(), wide(output).contiguous()
        logsumexp = logsumexp.flatten(2)[..., : self.query.size(2)]
        if self._suits_cpu_kernel() and not for_bias:
            kernel = _aten._scaled_dot_product_flash_attention_for_cpu_backward
            arguments = (grad, *self._inputs(), output, logsumexp, 0.0, self.is_causal)
            return [*kernel(*arguments, **self._keywords()), None]
        weights = (self._scores() - logsumexp.unsqueeze(-1)).exp()
        kept = self._kept(weights)
        of_weights = grad @ self._per_query_head(self.value).mT * kept
        of_scores = weights * (of_weights - (grad * output).sum(-1, keepdim=True))
        return [
            of_scores @ self._per_query_head(self.key) * self._scale(),
            self._per_key_head(of_scores.mT @ wide(self.query) * self._scale()),
            self._per_key_head((weights * kept).mT @ grad),
            of_scores.sum_to_size(self.bias.shape) if for_bias and self.bias is not None else None,
        ]

    def _suits_cpu_kernel(self) -> bool:
        """That kernel never holds all the scores."""
        has_elements = self.query.numel() and self.key.numel()
        return bool(has_elements) and not self.dropout and self.query.size(-1) == self.value.size(-1)

    def _inputs(self) -> list[Tensor]:
        return [wide(tensor).contiguous() for tensor in (self.query, self.key, self.value)]

    def _keywords(self) -> dict[str, Any]:
        return {"attn_mask": None if self.bias is None else wide(self.bias), "scale": self.scale}

    def _scale(self) -> float:
        return self.query.size(-1) ** -0.5 if self.scale is None else self.scale

    def _per_query_head(self, tensor: Tensor) -> Tensor:
        return wide(tensor).repeat_interleave(self.query.size(1) // tensor.size(1), 1)

    def _per_key_head(self, grad: Tensor) -> Tensor:
        return grad.reshape(grad.size(0), self.key.size(1), -1, *grad.shape[2:]).sum(2)

    def _scores(self) -> Tensor:
        scores = wide(self.query) @ self._per_query_head(self.key).mT * self._scale()
        if self.bias is not None:
            scores = scores + self.bias
        return scores + _causal_bias(self.query, self.key, 0) if self.is_causal else scores

    def _kept(self, like: Tensor) -> Tensor | float:
        if not self.dropout:
            return 1.0
        generator = torch.Generator().manual_seed(int(self.seed.flatten()[0].item()))
        kept = like.new_empty(like.shape).bernoulli_(1 - self.dropout, generator=generator)
        return kept / (1 - self.dropout) if self.dropout < 1 else kept


def _causal_bias(query: Tensor, key: Tensor, diagonal: int) -> Tensor:
    return query.new_full((query.size(2), key.size(2)), -torch.inf, dtype=torch.float32).triu(diagonal + 1)


def _new_seed(generator: torch.Generator | None) -> Tensor:
    if generator is None:
        return torch.zeros((), dtype=torch.int64, device="cpu")
    return torch.randint(1 << 32, (), generator=generator, device="cpu")


def _as_flash(attention: _Attention) -> _Attention:
    """The flash kernel aligns a causal mask with the last key, and the others with the first."""
    surplus = attention.key.size(2) - attention.query.size(2)
    if not attention.is_causal or not surplus:
        return attention
    return attention._replace(bias=_causal_bias(attention.query, attention.key, surplus), is_causal=False)


def _flash(*args: Any, scale: float | None, generator: torch.Generator | None = None) -> tuple[Any, ...]:
    query, key, value, dropout, is_causal, _ = args
    seed = _new_seed(generator)
    results = _as_flash(_Attention(query, key, value, None, dropout, is_causal, scale, seed)).forward()
    return *results, None, None, query.size(2), key.size(2), seed.expand(2), None, None


def _flash_backward(*args: Any, scale: float | None) -> Sequence[Any]:
    grad, query, key, value, output, logsumexp, *_, dropout, is_causal, seed, _ = args
    attention = _as_flash(_Attention(query, key, value, None, dropout, is_causal, scale, seed))
    return attention.backward(grad, output, logsumexp)[:3]


def _efficient(*args: Any, scale: float | None, generator: torch.Generator | None = None) -> tuple[Any, ...]:
    query, key, value, bias, _, dropout, is_causal = args
    seed = _new_seed(generator)
    output, logsumexp = _Attention(query, key, value, bias, dropout, is_causal, scale, seed).forward()
    padding = -query.size(2) % _LOGSUMEXP_ALIGNMENT
    return output, torch.constant_pad_nd(logsumexp, (0, padding), torch.inf), seed, None


def _efficient_backward(*args: Any, scale: float | None) -> Sequence[Any]:
    grad, query, key, value, bias, output, logsumexp, seed, _, dropout, wanted, is_causal = args
    attention = _Attention(query, key, value, bias, dropout, is_causal, scale, seed)
    return attention.backward(grad, output, logsumexp, for_bias=wanted[3])


def _cudnn(*args: Any, scale: float | None, generator: torch.Generator | None = None) -> tuple[Any, ...]:
    query, key, value, bias, _, dropout, is_causal, _ = args
    seed = _new_seed(generator)
    results = _Attention(query, key, value, bias, dropout, is_causal, scale, seed).forward()
    return *results, None, None, query.size(2), key.size(2), seed, None, None


def _cudnn_backward(*args: Any, scale: float | None) -> Sequence[Any]:
    grad, query, key, value, output, logsumexp, seed, _, bias, *_, dropout, is_causal = args
    attention = _Attention(query, key, value, bias, dropout, is_causal, scale, seed)
    return attention.backward(grad, output, logsumexp)[:3]


KERNELS: dict[str, Callable[..., Any]] = {
    "_scaled_dot_product_flash_attention": _flash,
    "_scaled_dot_product_flash_attention_backward": _flash_backward,
    "_scaled_dot_product_efficient_attention": _efficient,
    "_scaled_dot_product_efficient_attention_backward": _efficient_backward,
    "_scaled_dot_product_cudnn_attention": _cudnn,
    "_scaled_dot_product_cudnn_attention_backward": _cudnn_backward,
}
