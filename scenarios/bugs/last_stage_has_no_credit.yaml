# Paddle #37507. The depth from a stage's forward to its backward is what yields 1F1B. It was one too small,
# which leaves the last stage no slot for its first micro-batch.
version: 1
ranks: 4
expect: hang
tasks: |
  forward = [task("forward", s, acts=8, lane="device") for s in range(world)]
  backward = [task("backward", s, acts=8, lane="device", cost=2) for s in range(world)]
  for s in range(world):
      data(forward[s], backward[s], depth=world - s - 1)
      control(backward[s], task("optimize", s))
  for s in range(world - 1):
      data(forward[s], forward[s + 1], depth=2)
      data(backward[s + 1], backward[s], depth=2)
