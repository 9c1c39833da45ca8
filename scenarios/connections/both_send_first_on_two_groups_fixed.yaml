# Both ranks first connect the two directions in one order. After that either may send first.
# Modelled on https://github.com/NVIDIA/nccl/issues/783
version: 1
ranks: 2
groups: {from0: [0, 1], from1: [0, 1]}
program: |
  peer = 1 - rank
  for sender in range(2):
      if sender == rank:
          send(zeros(), peer, group=f"from{sender}")
      else:
          recv(empty(), peer, group=f"from{sender}")

  mine, theirs = feed(f"x{rank}"), empty()
  sending = isend(mine, peer, group=f"from{rank}")
  receiving = irecv(theirs, peer, group=f"from{peer}")
  wait(sending)
  wait(receiving)
  fetch(f"y{rank}", theirs)
reference: |
  for r in range(2):
      fetch(f"y{r}", feed(f"x{1 - r}"), ranks=[r])
