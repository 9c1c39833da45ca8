# Weights gathered on a side stream are used on the main one and then freed. The allocator knows only of the side
# stream, so it can reuse them under the running layer.
# Modelled on https://github.com/pytorch/pytorch/pull/112195
version: 1
expect: race
ranks: 2
program: |
  with stream("unshard"):
      weights = empty(count=2)
      all_gather(weights, feed(f"w{rank}"))
      gathered = record()
  wait(gathered)
  y = compute("layer", feed(f"x{rank}"), weights)
  free(weights)
  fetch(f"y{rank}", y)
reference: |
  weights = concat(feed("w0"), feed("w1"))
  for r in range(2):
      fetch(f"y{r}", compute("layer", feed(f"x{r}"), weights), ranks=[r])
