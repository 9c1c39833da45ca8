# Each group has its own queue, but a connection's first message holds the host.
version: 1
expect: hang
ranks: 2
groups: {a: [0, 1], b: [0, 1]}
program: |
  x, y = feed("x"), feed("y")
  if rank == 0:
      handles = [isend(x, 1, group="a"), isend(y, 1, group="b")]
  else:
      handles = [irecv(y, 0, group="b"), irecv(x, 0, group="a")]
  for h in handles:
      wait(h)
