# Paddle's fleet executor at #37824. Any task without successors wakes the carrier, which then returns to its
# caller. Here that is the optimizer, while the fetch may be still to come. The early return is inferred from
# the source, not reported.
version: 1
ranks: 1
expect: tick_order
tasks: |
  start = task("start", 0, role="launch")
  x = task("x", 0, role="feed")
  forward = task("forward", 0)
  loss = task("loss", 0, role="fetch")
  optimize = task("optimize", 0)
  wake = task("wake", 0, role="finish")
  control(start, x)
  data(x, forward)
  data(forward, loss)
  data(forward, optimize)
  control(optimize, wake)
reference: |
  fetch("loss", compute("forward", feed("x")))
