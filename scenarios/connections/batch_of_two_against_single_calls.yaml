# Rank 0 batches a send and a receive. Its host waits until both are connected, so rank 1 never gets the
# message that it wants before it sends.
version: 1
expect: hang
ranks: 2
program: |
  a, c = feed("a"), feed("c")
  if rank == 0:
      with batch():
          send(a, 1)
          recv(c, 1)
  else:
      recv(a, 0)
      send(c, 0)
