# P stages and 2 P micro-batches, with no fixed schedule. Each rank has a forward and a backward actor,
# which take from a channel, compute, and put into the next channel. They share one lane and P - s
# activation slots, and a channel holds two messages.
version: 1
params: {P: 6}
ranks: P
backend: mpi
repeats: false
tasks: |
  M = 2 * P

  def actor(name, stage, cost):
      take = task(f"take {name}", stage, acts=M, cost=0)
      work = task(name, stage, acts=M, lane="device", cost=cost)
      put = task(f"put {name}", stage, acts=M, cost=0)
      data(take, work)
      data(work, put)
      control(take, put)  # An actor holds one message at a time.
      return take, work, put

  forward = [actor("F", stage, 1) for stage in range(P)]
  backward = [actor("B", stage, 2) for stage in range(P)]
  for stage in range(P):
      data(forward[stage][1], backward[stage][1], depth=P - stage)
      if stage > 0:
          data(forward[stage - 1][2], forward[stage][0], depth=2)
          data(backward[stage][2], backward[stage - 1][0], depth=2)
