#pragma once

#include <string>

namespace rehearse::detail {

// Data-parallel descent on two ranks, written by hand: it has no claims and fetches nothing, so only its
// state can show a fault. It lacks the `version` line. The params plant faults.
inline const std::string unclaimed_training = R"(ranks: 2
steps: 3
params: {lr: 1.0e-12, sums: 1, gain: 1, haste: 1, loads: 1}
tasks: |
  for r in range(2):
      main = lane("main", r, ordered=True)
      x, y, local, total, gradient, new = [buffer(name, r, [2, 2]) for name in ["x", "y", "l", "t", "g", "n"]]
      w = buffer("w", r, [2, 2], init=feed("w")) if loads else buffer("w", r, [2, 2])
      work = [] if loads else [feed("w", out=w)]
      work += [feed("x", begin=[2 * r, 0], shape=[2, 2], out=x),
               op("matmul", x, w, out=y),
               op("matmul", x, y, attributes={"transpose_a": 1}, out=local),
               all_reduce(local, out=total) if sums else copy(local, out=total),
               op("mul", total, attributes={"right": gain}, out=gradient),
               op("weighted_sum", w, gradient, attributes={"alpha": 1.0, "beta": -lr * haste}, out=new)]
      if loads: work += [copy(new, out=w)]
      for i in range(len(work)): task(f"t{i}", r, lane=main, does=work[i])
reference:
  graph: |
    p = placement([0, 1])
    x = reader("x", [4, 2], layout="S0", on=p)
    w = variable("w", [2, 2], layout="B", on=p)
    y = op("matmul", x, w, on=p)
    share = op("matmul", x, y, attributes={"transpose_a": 1}, on=p, phase="backward_weight", serves=y)
    total = accumulate(share, on=p, phase="backward_weight", serves=y)
    gradient = move(total, layout="B", on=p, phase="update", serves=w)
    update(w, op("weighted_sum", w, gradient, attributes={"alpha": 1.0, "beta": -lr}, on=p, phase="update", serves=w))
)";

}  // namespace rehearse::detail
