# The ranks start two groups' first collectives in opposite orders, and wait for neither.
version: 1
expect: hang
ranks: 2
groups: {a: [0, 1], b: [0, 1]}
program: |
  x, y = feed("x"), feed("y")
  handles = [all_reduce(x if g == "a" else y, group=g, async_op=True) for g in (["a", "b"] if rank == 0 else ["b", "a"])]
  for h in handles:
      wait(h)
