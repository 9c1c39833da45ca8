"""scenarios/models/llama3_8b.yaml as a PyTorch job under FSDP2, for two steps.

rehearse capture -n 8 --shapes-only torch_llama.py RECOMPUTED    where RECOMPUTED is 0 or 1
"""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

LAYERS, WIDTH, HEAD, KV_HEADS, HIDDEN, VOCABULARY, LENGTH = (
    32,
    4096,
    128,
    8,
    14336,
    128256,
    8192,
)


def linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


def by_head(x: torch.Tensor) -> torch.Tensor:
    return x.view(1, LENGTH, -1, HEAD).transpose(1, 2)


def rotated(x: torch.Tensor, cosines: torch.Tensor, sines: torch.Tensor) -> torch.Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cosines - b * sines, a * sines + b * cosines], -1)


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.RMSNorm(WIDTH, 1e-5)
        self.q = linear(WIDTH, WIDTH)
        self.k = linear(WIDTH, KV_HEADS * HEAD)
        self.v = linear(WIDTH, KV_HEADS * HEAD)
        self.out = linear(WIDTH, WIDTH)
        self.mlp_norm = nn.RMSNorm(WIDTH, 1e-5)
        self.gate = linear(WIDTH, HIDDEN)
        self.up = linear(WIDTH, HIDDEN)
        self.down = linear(HIDDEN, WIDTH)

    def forward(self, x: torch.Tensor, cosines: torch.Tensor, sines: torch.Tensor) -> torch.Tensor:
        if sys.argv[1] == "1":
            result: torch.Tensor = checkpoint(self.block, x, cosines, sines, use_reentrant=False)
            return result
        return self.block(x, cosines, sines)

    def block(self, x: torch.Tensor, cosines: torch.Tensor, sines: torch.Tensor) -> torch.Tensor:
        h = self.attention_norm(x)
        q = rotated(by_head(self.q(h)), cosines, sines)
        k = rotated(by_head(self.k(h)), cosines, sines)
        mixed = functional.scaled_dot_product_attention(
            q, k, by_head(self.v(h)), is_causal=True, enable_gqa=True
        )
        x = x + self.out(mixed.transpose(1, 2).reshape(1, LENGTH, WIDTH))
        h = self.mlp_norm(x)
        result: torch.Tensor = x + self.down(functional.silu(self.gate(h)) * self.up(h))
        return result


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.output = nn.Sequential(nn.RMSNorm(WIDTH, 1e-5), linear(WIDTH, VOCABULARY))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        steps = torch.arange(0, HEAD, 2, device=tokens.device)
        angles = torch.arange(LENGTH, device=tokens.device)[:, None] * 500000.0 ** (steps / -HEAD)
        cosines, sines = angles.cos().bfloat16(), angles.sin().bfloat16()
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x, cosines, sines)
        logits: torch.Tensor = self.output(x)
        return logits.view(-1, VOCABULARY).float()


def main() -> None:
    gpu = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(gpu)
    dist.init_process_group("nccl", device_id=gpu)
    with torch.device("meta"):
        model = Model()
    precision = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
    for module in (model.embedding, *model.layers, model.output, model):
        fully_shard(module, mp_policy=precision)
    model.to_empty(device=gpu)
    for weight in model.parameters():
        nn.init.constant_(weight, 0.01)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4, fused=True)
    # The optimizer's state exists only from the second step on.
    for _ in range(2):
        tokens, labels = torch.randint(VOCABULARY, (2, 1, LENGTH)).to(gpu)
        functional.cross_entropy(model(tokens), labels[0]).backward()
        optimizer.step()
        optimizer.zero_grad()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
