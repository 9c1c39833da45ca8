# Rank 0 has the input and no output, and rank 1 the output and no input. Each entry of row i of `out` is
# 18.4 * (sum(x[i]) + 3).
version: 1
ranks: 2
params: {count: 3}
steps: count
expect: proved
graph: |
  with placement([0]):
      x = feed("x", shape=[5, 3])
      h = matmul(x + 1, variable("w0", shape=[3, 8], init=1.0))
  with placement([1]):
      fetch("out", matmul(h, variable("w1", shape=[8, 7], init=2.3)))
