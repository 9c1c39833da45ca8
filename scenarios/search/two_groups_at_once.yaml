# Two collectives in different groups are ready together. If a device runs only one at a time, the ranks may
# start different ones.
version: 1
ranks: 2
groups: {tensor: [0, 1], data: [0, 1]}
assume: [one_call_at_a_time]
expect: hang
program: |
  activations, gradients = feed(f"a{rank}"), feed(f"g{rank}")
  first = all_reduce(activations, group="tensor", async_op=True)
  second = all_reduce(gradients, group="data", async_op=True)
  wait(first)
  wait(second)
