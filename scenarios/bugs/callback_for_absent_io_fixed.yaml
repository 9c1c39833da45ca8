# OneFlow #6240. A host queues a callback only where its rank is in the tensor's placement.
version: 1
ranks: 2
steps: 200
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
  layer = task("layer", 0)
  out = task("out", 1, role="fetch")
  data(x, layer)
  data(layer, out)
  for io, owner in [(x, 0), (out, 1)]:
      control(source[owner], io, depth=2)
      control(io, sink[owner], depth=2)
      queue(launch[owner], io, depth=128)
reference: |
  fetch("out", compute("layer", feed("x")), ranks=[1])
