# OneFlow #6240. The placement decides who holds a tensor, so rank 2 fetches its empty part.
version: 1
ranks: 3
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

  for r, rows in enumerate([1, 1, 0]):
      part = buffer("part", r, [rows])
      x = task("x", r, role="feed", does=feed(f"x{r}", out=part))
      ios = [x]
      ios.append(task("out", r, role="fetch", does=fetch("out", part)))
      data(x, ios[1])
      for io in ios:
          queue(launch[r], io, depth=128)
          control(source[r], io, depth=2)
          control(io, sink[r], depth=2)
reference: |
  for r, rows in enumerate([1, 1, 0]):
      fetch("out", feed(f"x{r}", count=rows), ranks=[r])
