# Each wait for a gloo message takes one completion, so a second wait never returns.
version: 1
expect: hang
ranks: 2
backend: gloo
program: |
  x = feed("x") if rank == 0 else empty()
  handle = isend(x, 1) if rank == 0 else irecv(x, 0)
  wait(handle)
  wait(handle)
