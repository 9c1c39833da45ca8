#pragma once

#include <string>

namespace rehearse::detail {

// On two ranks, with an all-reduce, a reduce-scatter, an all-gather and a message of 16 bits.
inline const std::string half_precision_training = R"(version: 1
ranks: 2
steps: 3
microbatches: 2
params: {dtype: bf16}
graph: |
  with placement([0, 1]):
      table = variable("table", [12, 8], dtype=dtype, layout="S0")
      x = to(embedding(feed("tokens", [8], dtype="i64"), table), "B")
      h = silu(x @ variable("up", [8, 16], dtype=dtype, layout="S1"))
      x = to(h @ variable("down", [16, 8], dtype=dtype, layout="S0"), "S0")
      x = x @ to(cast(variable("sharded", [8, 8], layout="S0"), dtype), "B")
  with placement([1]):
      loss = cross_entropy(x @ table.transpose(0, 1), feed("labels", [8], dtype="i64"))
      fetch("x", x)
      fetch("loss", loss)
      fetch("norm", minimize(loss, "adamw", max_grad_norm=0.1, loss_scale=128))
)";

}  // namespace rehearse::detail
