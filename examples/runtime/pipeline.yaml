# What pipeline.cpp must compute, and who must feed and fetch it.
version: 1
ranks: 3
graph: |
  with placement([0]):
      h = relu(feed("x", shape=[4, 3]) @ variable("w", shape=[3, 5]))
  with placement([1, 2]):
      fetch("scores", h @ variable("w_scores", shape=[5, 3], layout="S1"))
      fetch("value", h @ variable("w_value", shape=[5, 1], layout="S1"))
