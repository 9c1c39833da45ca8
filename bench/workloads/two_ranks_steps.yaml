# The 1F1B of two_ranks.yaml as a plan that repeats: STEPS steps of M micro-batches.
version: 1
params: {M: 64, STEPS: 100}
ranks: 2
steps: STEPS
backend: mpi
tasks: |
  hosts = [lane("host", r, kind="host") for r in range(2)]

  def slots(name, rank):
      return buffer(name, rank, shape=[1], rate=M, slots=2)

  def act(name, rank, work, detached=False):
      cost = 0 if name in ["send", "recv"] else 1
      return task(name, rank, acts=M, lane=hosts[rank], does=work, detached=detached, cost=cost)

  y0, g0, d0 = [slots(name, 0) for name in ["y", "g", "d"]]
  f0 = act("F0", 0, compute("F0", out=y0))
  send0 = act("send", 0, send(y0, 1), detached=True)
  recv0 = act("recv", 0, recv(g0, 1))
  b0 = act("B0", 0, compute("B0", y0, g0, out=d0))
  control(f0, send0, depth=2)
  order(hosts[0], [f0, send0] + [f0, send0, recv0, b0] * (M - 1) + [recv0, b0])

  x1, y1, d1 = [slots(name, 1) for name in ["x", "y", "d"]]
  recv1 = act("recv", 1, recv(x1, 0))
  f1 = act("F1", 1, compute("F1", x1, out=y1))
  b1 = act("B1", 1, compute("B1", y1, out=d1))
  send1 = act("send", 1, send(d1, 0), detached=True)
  control(b1, send1, depth=2)
  order(hosts[1], [recv1, f1, b1, send1] * M)
