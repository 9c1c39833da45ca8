# Llama 3 8B, fully sharded on 8 GPUs: f32 weights that are gathered as bf16, and 8,192 tokens a rank.
# `rehearse sim` gives its step time, its traffic and what its peak is made of. Try `--set recomputed=1`.
version: 1
ranks: gpus
params: {gpus: 8, layers: 32, width: 4096, heads: 32, kv_heads: 8, hidden: 14336, vocabulary: 128256, length: 8192,
         recomputed: 0}
cluster:
  nodes: 8
  devices_per_node: 8
  compute_rate: 650 TFLOP/s
  memory_bandwidth: 3 TB/s
  inside_node: {latency: 2 us, bandwidth: 400 GB/s}
  between_nodes: {latency: 10 us, bandwidth: 400 GB/s}
graph: |
  head = width // heads

  def weight(name, shape, init="random"):
      return to(cast(variable(name, shape=shape, init=init, layout="S0"), "bf16"), "B")

  def linear(x, name, outputs):
      return matmul(x, weight(name, [outputs, x.shape[-1]]), transpose_b=True)

  def norm(x):
      return rms_norm(x, [width], weight("norm", [width], init=1.0), 1e-5)

  def by_head(x):
      return x.reshape([gpus, length, -1, head]).transpose(1, 2)

  def rotated(x):
      a, b = x[..., :head // 2], x[..., head // 2:]
      return concat([a * cosines - b * sines, a * sines + b * cosines], -1)

  def block(x):
      with scope("attention"):
          h = norm(x)
          q = rotated(by_head(linear(h, "q", width)))
          k = rotated(by_head(linear(h, "k", kv_heads * head)))
          v = by_head(linear(h, "v", kv_heads * head))
          mixed = attention(q, k, v, causal=True).transpose(1, 2).reshape([gpus, length, width])
          x = x + linear(mixed, "out", width)
      with scope("mlp"):
          h = norm(x)
          return x + linear(silu(linear(h, "gate", hidden)) * linear(h, "up", hidden), "down", width)

  with placement(list(range(world))):
      angles = arange(length)[:, None] * 500000.0 ** (arange(0, head, 2) / -head)
      cosines, sines = cast(cos(angles), "bf16"), cast(sin(angles), "bf16")
      tokens = feed("tokens", shape=[gpus, length], dtype="i64", layout="S0")
      x = embedding(tokens, weight("embedding", [vocabulary, width]))
      for i in range(layers):
          with scope(f"layer{i}"):
              if recomputed:
                  with recompute():
                      x = block(x)
              else:
                  x = block(x)
      with scope("output"):
          logits = cast(linear(norm(x), "head", vocabulary), "f32").reshape([-1, vocabulary])
          loss = cross_entropy(logits, feed("labels", shape=[gpus * length], dtype="i64", layout="S0"))
      fetch("loss", loss)
      minimize(loss, optimizer="adamw", lr=3e-4)
