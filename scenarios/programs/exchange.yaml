# Both ranks send first. It works only while the transport buffers the sends.
version: 1
ranks: 2
expect: hang
program: |
  peer = 1 - rank
  mine = compute("F", feed(f"x{rank}"))
  theirs = empty()
  send(mine, peer)
  recv(theirs, peer)
  fetch(f"y{rank}", theirs)
reference: |
  for r in range(2):
      fetch(f"y{r}", compute("F", feed(f"x{1 - r}")), ranks=[r])
