# A pipeline with no fixed schedule: the depth from each forward to its backward alone yields 1F1B.
# With fewer_credits 1 the last stage has none, and can never start.
version: 1
params: {stages: 4, M: 8, fewer_credits: 0}
ranks: stages
tasks: |
  forward, backward = [], []
  for s in range(stages):
      rate = task(f"rate{s}", s, cost=0)
      forward.append(task(f"forward{s}", s, acts=M, lane="device", cost=1))
      backward.append(task(f"backward{s}", s, acts=M, lane="device", cost=2))
      update = task(f"update{s}", s, cost=0)
      control(rate, forward[s])
      data(forward[s], backward[s], depth=stages - s - fewer_credits)
      control(backward[s], update)
  for s in range(stages - 1):
      data(forward[s], forward[s + 1], depth=2)
      data(backward[s + 1], backward[s], depth=2)
