# MPI_Allreduce does not pair with MPI_Iallreduce, even if that is waited for at once.
version: 1
expect: mismatch
ranks: 2
backend: mpi
program: |
  x = feed(f"x{rank}")
  if rank == 0:
      all_reduce(x)
  else:
      wait(all_reduce(x, async_op=True))
