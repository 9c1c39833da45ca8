# As with a batch of two. The second send uses the same connection as the first, which changes nothing.
version: 1
expect: hang
ranks: 2
program: |
  a, b, c = feed("a"), feed("b"), feed("c")
  if rank == 0:
      with batch():
          send(a, 1)
          send(b, 1)
          recv(c, 1)
  else:
      recv(a, 0)
      recv(b, 0)
      send(c, 0)
