# Recompiling involves a collective, and only the rank whose shape changed recompiles. The other goes straight on to
# the gradient's all-reduce.
# Modelled on https://github.com/pytorch/pytorch/pull/155558
version: 1
expect: hang
ranks: 2
groups: {compiler: [0, 1]}
program: |
  cached_shape = 4
  shapes = [4, 6]
  if shapes[rank] != cached_shape:
      all_gather(empty(count=2), feed(f"shape{rank}"), group="compiler")
      synchronize()
  grad = feed(f"g{rank}")
  all_reduce(grad)
  fetch("grad", grad)
reference: |
  fetch("grad", add(feed("g0"), feed("g1")))
