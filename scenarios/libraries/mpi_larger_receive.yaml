# An MPI receive may be larger than its message. The rest of its buffer stays as it was.
version: 1
ranks: 2
backend: mpi
program: |
  if rank == 0:
      send(feed("x", count=2), 1)
  else:
      room = zeros(4)
      recv(room, 0)
      fetch("room", room)
reference: |
  fetch("room", concat(feed("x", count=2), zeros(2)), ranks=[1])
