# Rank 0's host is held by its first send, so it never queues the all-reduce that rank 1's host waits for.
version: 1
expect: hang
ranks: 2
groups: {a: [0, 1]}
program: |
  x, y = feed("x"), feed("y")
  all_reduce(y, group="a")
  if rank == 0:
      h = isend(x, 1)
      all_reduce(y, group="a")
      wait(h)
  else:
      all_reduce(y, group="a")
      synchronize()
      recv(x, 0)
