# The first exchange connects both directions, so a batch against single calls is then only a warning.
version: 1
ranks: 2
program: |
  a, c = feed("a"), feed("c")
  with batch():
      send(a, 1 - rank)
      recv(c, 1 - rank)
  if rank == 0:
      with batch():
          send(a, 1)
          recv(c, 1)
  else:
      recv(a, 0)
      send(c, 0)
