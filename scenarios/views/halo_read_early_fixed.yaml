# The kernel reads only the first three columns. They interleave with the halo in memory, but share no byte with it.
version: 1
ranks: 2
backend: mpi
program: |
  def column(x, first, width=1):
      return strided(x, [4, width], [4, 1], first)

  tile = feed(f"tile{rank}", count=16)
  receiving = irecv(column(tile, 3), 1 - rank)
  sending = isend(column(tile, 0), 1 - rank)
  compute("smooth", column(tile, 0, 3))
  wait(receiving)
  wait(sending)
  fetch(f"halo{rank}", column(tile, 3))
reference: |
  for r in range(2):
      fetch(f"halo{r}", feed(f"tile{1 - r}", count=16)[0:16:4], ranks=[r])
