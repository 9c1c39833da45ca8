# Parts of unequal size, some of them empty, through each collective and on to a mesh that overlaps the first
# placement. A micro-batch's two rows leave rank 1 with none.
version: 1
ranks: 5
steps: 2
microbatches: 2
expect: proved
graph: |
  with placement([2, 0, 1]):
      x = feed("x", shape=[4, 5], layout="S0")
      addends = to(x, "S1") @ variable("w", shape=[5, 4], layout="S0")
      y = tanh(to(addends, "S1"))
      fetch("rows", x * 2)
      fetch("copies", to(y, "B"))
  with placement([[1, 3], [4, 2]]):
      z = to(y, ["S1", "S0"]) * 3
      fetch("tiles", z)
      fetch("columns", to(z, "S1"))
      fetch("average", mean(z))
