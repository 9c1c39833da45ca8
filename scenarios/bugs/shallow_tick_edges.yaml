# OneFlow #6881. The edges from the source ticks have depth 1, so a step cannot start until the last one has
# reached its output at the far end of the pipeline. Nothing is wrong but the speed: compare the makespans in
# `sim`.
version: 1
ranks: 2
steps: 8
expect: proved
tasks: |
  launch, source, sink = [], [], []
  for r in range(world):
      launch.append(task("launch", r, role="launch"))
      source.append(task("source", r, role="source_tick"))
      sink.append(task("sink", r, role="sink_tick"))
      finish = task("finish", r, role="finish")
      queue(launch[r], finish, depth=128)
      control(launch[r], source[r], depth=128)
      control(source[r], sink[r], depth=2)
      control(sink[r], finish)

  x = task("x", 0, role="feed")
  first = task("first", 0)
  second = task("second", 1)
  out = task("out", 0, role="fetch")
  data(x, first)
  data(first, second, depth=2)
  data(second, out)
  for io in [x, out]:
      queue(launch[0], io, depth=128)
      control(source[0], io, depth=1)
      control(io, sink[0], depth=2)
reference: |
  fetch("out", compute("second", compute("first", feed("x"))), ranks=[0])
