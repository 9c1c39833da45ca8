# gloo gives up a message when its handle is dropped, so the receiver waits for ever.
version: 1
expect: hang
ranks: 2
backend: gloo
program: |
  if rank == 0:
      isend(feed("x"), 1)
  else:
      recv(empty(), 0)
