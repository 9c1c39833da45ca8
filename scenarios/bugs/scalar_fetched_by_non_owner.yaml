# OneFlow #6236, a draft that was never merged. It takes a rank to hold a tensor if its part has elements. A
# rank outside the placement has a placeholder with every axis of length 0, but a scalar has no axes, so its
# placeholder has one element and rank 0 fetches it as the loss.
version: 1
ranks: 2
expect: ownership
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
  placeholder = buffer("placeholder", 0, [], init=0)
  ios.append((task("loss", 0, role="fetch", does=fetch("loss", placeholder)), 0))
  for io, r in ios:
      queue(launch[r], io, depth=128)
      control(source[r], io, depth=2)
      control(io, sink[r], depth=2)
reference: |
  fetch("loss", compute("mean", feed("x")), ranks=[1])
