# Both ranks make the gloo call and the NCCL call in one order.
version: 1
ranks: 2
connected: true
groups:
  control: {ranks: [0, 1], backend: gloo}
program: |
  gradient = feed(f"g{rank}")
  all_reduce(gradient)
  synchronize()
  barrier(group="control")
