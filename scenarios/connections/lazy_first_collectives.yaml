# Without device_id=, a group's first collective makes its communicator and holds the host until all members do too.
version: 1
expect: hang
ranks: 2
backend: nccl-lazy
groups: {a: [0, 1], b: [0, 1]}
program: |
  order = ["a", "b"] if rank == 0 else ["b", "a"]
  handles = [all_reduce(zeros(), group=g, async_op=True) for g in order]
  for h in handles:
      wait(h)
