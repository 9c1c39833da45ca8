# OneFlow #6221. All of the output's ancestors are on rank 0, so nothing holds it back until rank 1 has
# launched the step. When rank 1's host is late, the output finds its queue of callbacks empty.
version: 1
ranks: 2
steps: 3
expect: tick_order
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
  layer = task("layer", 0)
  out = task("out", 1, role="fetch")
  data(x, layer)
  data(layer, out)
  queue(launch[0], x, depth=128)
  queue(launch[1], out, depth=128)
  control(source[0], x, depth=2)
  control(x, sink[0], depth=2)
  control(out, sink[1], depth=2)
reference: |
  fetch("out", compute("layer", feed("x")), ranks=[1])
