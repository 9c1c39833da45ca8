# Rank 0 feeds and fetches whole tensors, and dispatches one operation at a time to the ranks that compute.
version: 1
ranks: 3
steps: 2
client: single
execution: eager
expect: proved
graph: |
  with placement([1, 2]):
      x = feed("x", shape=[5, 3], layout="S0")
      y = relu(x @ variable("w", shape=[3, 4]))
      fetch("y", y)
      fetch("total", sum(y))
