# Reduce ops, an uneven all-to-all as a mixture of experts makes it, a gather and a scatter.
version: 1
ranks: 3
program: |
  mean = feed(f"x{rank}", count=6)
  all_reduce(mean, op="avg")
  fetch("mean", mean)
  for op in ["min", "max"]:
      all_reduce(mean, op=op)            # of equal values, so nothing changes
  fetch("same", mean)
  all_reduce(feed(f"x{rank}"), op="product")

  tokens = empty(3 * rank)               # expert r gets r tokens from every rank
  all_to_all(tokens, feed(f"x{rank}", count=3), splits=[0, 1, 2], out_splits=[rank] * 3)
  fetch(f"tokens{rank}", tokens)

  whole = empty(6) if rank == 1 else None
  gather(whole, feed(f"x{rank}", count=2), 1)
  back = empty(2)
  scatter(back, scale(whole, 2) if rank == 1 else None, 1)
  fetch(f"back{rank}", back)
reference: |
  xs = [feed(f"x{r}", count=6) for r in range(3)]
  mean = scale(add(add(xs[0], xs[1]), xs[2]), 1 / 3)
  fetch("mean", mean)
  fetch("same", mean)
  fetch("tokens0", zeros(0), ranks=[0])
  fetch("tokens1", concat(*[part(x, 0, 6) for x in xs]), ranks=[1])
  fetch("tokens2", concat(*[part(x, i, 6) for x in xs for i in [1, 2]]), ranks=[2])
  for r in range(3):
      fetch(f"back{r}", scale(part(xs[r], 0, 3), 2), ranks=[r])
