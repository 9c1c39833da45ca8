# The check of Paddle's fleet executor: two feeds and two fetches, in double precision.
version: 1
ranks: 1
params: {rows: 10000, columns: 3462}
expect: proved
graph: |
  with placement([0]):
      x = feed("x", shape=[rows, columns], dtype="f64")
      y = feed("y", shape=[rows, columns], dtype="f64")
      fetch("z", x + y)
      fetch("a", 2 * x + 3 * y)
