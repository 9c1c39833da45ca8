# A column-parallel layer and a row-parallel one, with a single all-reduce between the product and the bias.
version: 1
ranks: 2
expect: proved
graph: |
  with placement([0, 1]):
      hidden = gelu(feed("x", shape=[3, 4]) @ variable("up", shape=[4, 6], layout="S1"))
      fetch("hidden", hidden)
      fetch("y", hidden @ variable("down", shape=[6, 4], layout="S0") + variable("bias", shape=[4]))
