# OneFlow #6240. The placement decides who holds a tensor, so rank 0 leaves its placeholder alone.
version: 1
ranks: 2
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

  x = task("x", 1, role="feed")
  mean = task("mean", 1)
  loss = task("loss", 1, role="fetch")
  data(x, mean)
  data(mean, loss)
  ios = [(x, 1), (loss, 1)]
  for io, r in ios:
      queue(launch[r], io, depth=128)
      control(source[r], io, depth=2)
      control(io, sink[r], depth=2)
reference: |
  fetch("loss", compute("mean", feed("x")), ranks=[1])
