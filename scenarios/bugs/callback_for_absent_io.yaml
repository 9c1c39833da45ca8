# OneFlow #6238. Every host queues a callback for every input and output, even one that has no task on its
# rank. Nothing pops those, so the 129th launch blocks for ever. `check` sees that whatever `steps` is.
version: 1
ranks: 2
steps: 200
expect: hang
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
      for r in range(world):
          queue(launch[r], io if r == owner else None, depth=128)
reference: |
  fetch("out", compute("layer", feed("x")), ranks=[1])
