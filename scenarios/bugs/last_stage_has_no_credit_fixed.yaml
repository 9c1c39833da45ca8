# Paddle #37507. Stage s of n may have n - s micro-batches in flight, so the last has one.
version: 1
ranks: 4
expect: proved
tasks: |
  forward = [task("forward", s, acts=8, lane="device") for s in range(world)]
  backward = [task("backward", s, acts=8, lane="device", cost=2) for s in range(world)]
  for s in range(world):
      data(forward[s], backward[s], depth=world - s)
      control(backward[s], task("optimize", s))
  for s in range(world - 1):
      data(forward[s], forward[s + 1], depth=2)
      data(backward[s + 1], backward[s], depth=2)
