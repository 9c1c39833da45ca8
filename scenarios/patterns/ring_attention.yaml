# Context parallelism. Each rank keeps its queries, and the keys and values go round the ring through two
# buffers: one is attended to and sent on while the other fills.
version: 1
ranks: n
params: {n: 4}
program: |
  queries = feed(f"q{rank}")
  current, incoming = feed(f"kv{rank}"), empty()
  total = zeros()
  for turn in range(world - 1):
      with batch(async_op=True) as passed:
          send(current, (rank + 1) % world)
          recv(incoming, (rank - 1) % world)
      total = add(total, compute("attend", queries, current))
      wait(passed)
      current, incoming = incoming, current
  fetch(f"y{rank}", add(total, compute("attend", queries, current)))
reference: |
  for r in range(world):
      total = zeros()
      for block in range(world):
          total = add(total, compute("attend", feed(f"q{r}"), feed(f"kv{block}")))
      fetch(f"y{r}", total, ranks=[r])
