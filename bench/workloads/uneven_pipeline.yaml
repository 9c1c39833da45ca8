# pipeline.yaml with other costs on every rank, so that no two ranks keep the same time.
version: 1
params: {P: 8, R: 1, M: 64}
ranks: P * R
backend: mpi
program: |
  stage = rank % P
  saved = []

  def forward():
      x = zeros()
      if stage > 0:
          recv(x, rank - 1)
      y = compute("F", x, cost=1000 + rank * 7919 % 1009)
      saved.append(y)
      if stage < P - 1:
          isend(y, rank + 1)

  def backward(m):
      g = zeros()
      if stage < P - 1:
          recv(g, rank + 1)
      d = compute("B", saved[m], g, cost=2000 + rank * 7907 % 1013)
      if stage > 0:
          isend(d, rank - 1)

  warmup = min(P - 1 - stage, M)
  for m in range(warmup):
      forward()
  for m in range(M - warmup):
      forward()
      backward(m)
  for m in range(M - warmup, M):
      backward(m)

  members, stride = (R, P) if R > 1 else (P, 1)
  distance = 1
  for _ in range(20):
      if distance < members:
          step = distance if rank // stride // distance % 2 == 0 else -distance
          isend(zeros(), rank + step * stride)
          recv(empty(), rank + step * stride)
          distance *= 2
