# Paddle's fleet executor after #37824: a sink counts every task without successors, and only it wakes the
# carrier.
version: 1
ranks: 1
expect: proved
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
  sink = task("sink", 0, role="sink_tick")
  control(optimize, sink)
  control(loss, sink)
  control(sink, wake)
reference: |
  fetch("loss", compute("forward", feed("x")))
