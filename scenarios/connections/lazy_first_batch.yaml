# The group's first call is a batch that rank 2 never joins, so ranks 0 and 1 wait for it to make the communicator.
version: 1
expect: hang
ranks: 3
backend: nccl-lazy
program: |
  if rank < 2:
      with batch():
          send(zeros(), 1 - rank)
          recv(empty(), 1 - rank)
