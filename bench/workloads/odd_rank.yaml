# Neighbours exchange and then all reduce, for 20 steps. In one step, the even rank ODD receives first, as its
# neighbour does, and the two hang.
version: 1
params: {N: 8, ODD: -1}
ranks: N
backend: mpi
program: |
  neighbour = rank ^ 1
  for step in range(20):
      mine, theirs = compute("F"), empty()
      sends_first = rank % 2 == 0 and (rank != ODD or step != 13)
      if sends_first:
          send(mine, neighbour)
      recv(theirs, neighbour)
      if not sends_first:
          send(mine, neighbour)
      all_reduce(theirs)
