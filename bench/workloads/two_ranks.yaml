# 1F1B on two ranks over M micro-batches, as a rank program. Its kernels are all but empty, and last
# 20 microseconds with `run --time-unit 20e-6`. Each send is awaited a micro-batch later.
version: 1
params: {M: 64}
ranks: 2
backend: mpi
program: |
  sends = []

  def post(x):
      if sends:
          wait(sends.pop())
      sends.append(isend(x, 1 - rank))

  def receive():
      x = empty()
      recv(x, 1 - rank)
      return x

  if rank == 0:
      x = feed("x")
      saved = []
      for m in range(M + 1):
          if m < M:
              saved.append(compute("F0", x))
              post(saved[m])
          if m > 0:
              gradient = compute("B0", saved[m - 1], receive())
      fetch("gradient", gradient)
  else:
      for m in range(M):
          post(compute("B1", compute("F1", receive())))
reference: |
  y = compute("F0", feed("x"))
  fetch("gradient", compute("B0", y, compute("B1", compute("F1", y))), ranks=[0])
