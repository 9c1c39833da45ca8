# The send and the receive are one call, so neither is queued behind the other.
version: 1
ranks: 2
expect: proved
program: |
  peer = 1 - rank
  mine = compute("F", feed(f"x{rank}"))
  theirs = empty()
  with batch():
      send(mine, peer)
      recv(theirs, peer)
  fetch(f"y{rank}", theirs)
reference: |
  for r in range(2):
      fetch(f"y{r}", compute("F", feed(f"x{1 - r}")), ranks=[r])
