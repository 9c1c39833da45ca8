# The input is on rank 0 and the output on rank 1. Each parameter, when changed, brings in one wiring bug: an
# output that nothing holds back until its step is launched, an input that the sink tick does not wait for,
# a queue that nothing pops, and an output on the wrong rank.
version: 1
ranks: 2
steps: 3
params: {source_to_output: 1, input_to_sink: 1, push_to_absent_io: 0, output_rank: 1}
tasks: |
  launch, source, sink = [], [], []
  for r in range(world):
      launch.append(task(f"launch{r}", r, role="launch"))
      source.append(task(f"source{r}", r, role="source_tick"))
      sink.append(task(f"sink{r}", r, role="sink_tick"))
      finish = task(f"finish{r}", r, role="finish")
      control(launch[r], source[r], depth=128)
      control(source[r], sink[r], depth=2)
      control(sink[r], finish)
      queue(launch[r], finish, depth=128)

  x = task("x", 0, role="feed")
  first = task("first", 0)
  second = task("second", 1)
  out = task("out", output_rank, role="fetch")
  data(x, first)
  data(first, second, depth=2)
  data(second, out)

  queue(launch[0], x, depth=128)
  queue(launch[output_rank], out, depth=128)
  control(source[0], x, depth=2)
  control(out, sink[output_rank], depth=2)
  if source_to_output:
      control(source[output_rank], out, depth=2)
  if input_to_sink:
      control(x, sink[0], depth=2)
  if push_to_absent_io:
      queue(launch[0], None, depth=128)
reference: |
  fetch("out", compute("second", compute("first", feed("x"))), ranks=[1])
