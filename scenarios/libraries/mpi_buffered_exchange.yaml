# Both ranks send first, which is safe with MPI_Bsend. With MPI_Send it works only for small messages.
version: 1
ranks: 2
backend: mpi
program: |
  theirs = empty()
  send(feed(f"x{rank}"), 1 - rank, mode="buffered")
  recv(theirs, 1 - rank)
  fetch(f"y{rank}", theirs)
reference: |
  for r in range(2):
      fetch(f"y{r}", feed(f"x{1 - r}"), ranks=[r])
