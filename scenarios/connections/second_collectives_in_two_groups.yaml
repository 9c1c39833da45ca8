# Two groups' collectives come in opposite orders, after each group was connected by one call. Only `--strict`
# finds a hang, on a device that runs one call at a time.
version: 1
ranks: 2
groups: {a: [0, 1], b: [0, 1]}
program: |
  x, y = feed("x"), feed("y")
  all_reduce(x, group="a")
  all_reduce(y, group="b")
  handles = [all_reduce(x if g == "a" else y, group=g, async_op=True) for g in (["a", "b"] if rank == 0 else ["b", "a"])]
  for h in handles:
      wait(h)
