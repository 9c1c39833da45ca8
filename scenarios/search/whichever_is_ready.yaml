# Each stage runs whichever of forward and backward is ready, and does nothing else while a send is blocked.
# That is safe up to five stages. At six, enough micro-batches are in flight to fill both channels between the
# first two stages, and then each can block in its send:
#
#   rehearse check whichever_is_ready.yaml --sweep stages=2..6
#
# A step is one micro-batch here, so the verdict holds for any number of them.
version: 1
params: {stages: 4, depth: 2}
ranks: stages
backend: mpi
tasks: |
  forward = [task("F", stage, lane="main") for stage in range(stages)]
  backward = [task("B", stage, lane="main") for stage in range(stages)]

  def channel(name, tasks, sender, receiver):
      push = task(f"send {name}", sender, lane="main", does=send(None, receiver))
      pop = task(f"recv {name}", receiver, does=recv(None, sender))
      control(tasks[sender], push)
      control(pop, tasks[receiver], depth=depth)

  for stage in range(stages):
      control(forward[stage], backward[stage], depth=stages - stage)
      if stage > 0:
          channel("activation", forward, stage - 1, stage)
          channel("gradient", backward, stage, stage - 1)
