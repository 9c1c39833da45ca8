# Both groups have made an all-reduce; their first broadcasts come in opposite orders. The model takes a group
# as connected after its first collective of any kind.
version: 1
ranks: 2
groups: {a: [0, 1], b: [0, 1]}
program: |
  x, y = feed("x"), feed("y")
  all_reduce(x, group="a")
  all_reduce(y, group="b")
  handles = [broadcast(x if g == "a" else y, 0, group=g, async_op=True) for g in (["a", "b"] if rank == 0 else ["b", "a"])]
  for h in handles:
      wait(h)
