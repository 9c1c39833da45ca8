# A gloo call holds the host, which NCCL's calls do not. Rank 0 waits in the gloo barrier, so it never queues the
# all-reduce that rank 1 waits for.
version: 1
expect: hang
ranks: 2
connected: true
groups:
  control: {ranks: [0, 1], backend: gloo}
program: |
  gradient = feed(f"g{rank}")
  if rank == 0:
      barrier(group="control")
  all_reduce(gradient)
  synchronize()
  if rank == 1:
      barrier(group="control")
