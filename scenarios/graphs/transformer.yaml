# Trains a transformer block on each of `pp` stages. A stage is a mesh of `dp` data-parallel by `tp`
# tensor-parallel ranks, which split the attention heads and the MLP's hidden features.
version: 1
ranks: dp * tp * pp
params: {dp: 2, tp: 2, pp: 2, batch: 8, length: 6, heads: 4, head_size: 4}
steps: 20
microbatches: 2
schedule: 1f1b
expect: proved
graph: |
  width = heads * head_size
  by_samples = ["S0", "B"]

  def mesh(stage):
      return [[(stage * dp + d) * tp + t for t in range(tp)] for d in range(dp)]

  def norm(x, name):
      gain = variable(f"{name}_gain", shape=[width], init=1.0)
      return layer_norm(x, [width], gain, variable(f"{name}_shift", shape=[width], init=0.0))

  def column_parallel(x, name, size):
      return x @ variable(name, shape=[width, size], layout=["B", "S1"])

  def row_parallel(x, name):
      return to(x @ variable(name, shape=[x.shape[-1], width], layout=["B", "S0"]), by_samples)

  def attention(x, name):
      q, k, v = [column_parallel(x, f"{name}_{part}", width).reshape([-1, length, heads, head_size]).transpose(1, 2)
                 for part in "qkv"]
      weights = softmax(q @ k.transpose(2, 3) / head_size ** 0.5, -1)
      return row_parallel((weights @ v).transpose(1, 2).reshape([-1, length, width]), f"{name}_out")

  def block(x, name):
      x = x + attention(norm(x, f"{name}_norm1"), name)
      hidden = gelu(column_parallel(norm(x, f"{name}_norm2"), f"{name}_up", 4 * width))
      return x + row_parallel(hidden, f"{name}_down")

  with placement(mesh(0)):
      x = feed("x", shape=[batch, length, width], layout=by_samples)
  for stage in range(pp):
      with placement(mesh(stage)):
          x = block(x, f"block{stage}")
  with placement(mesh(pp - 1)):
      loss = mse_loss(x, feed("target", shape=[batch, length, width], layout=by_samples))
      fetch("loss", loss)
      fetch("out", x)
      minimize(loss, optimizer="sgd", lr=0.1, momentum=0.9)
