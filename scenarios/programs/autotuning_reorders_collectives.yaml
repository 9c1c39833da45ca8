# Each process tunes and compiles for itself, so two ranks can schedule the same two all-reduces in different orders.
# Modelled on https://github.com/openxla/xla/issues/7716
version: 1
expect: mismatch
ranks: 2
program: |
  grads = [feed(f"a{rank}", count=4), feed(f"b{rank}", count=8)]
  first = choose([0, 1])
  all_reduce(grads[first])
  all_reduce(grads[1 - first])
  fetch("a", grads[0])
  fetch("b", grads[1])
reference: |
  fetch("a", add(feed("a0", count=4), feed("a1", count=4)))
  fetch("b", add(feed("b0", count=8), feed("b1", count=8)))
