# Each direction has a group, and so a queue, of its own. Both ranks still stop in `isend`, since a first send holds
# the host until the peer connects.
# Modelled on https://github.com/NVIDIA/nccl/issues/783
version: 1
expect: hang
ranks: 2
groups: {from0: [0, 1], from1: [0, 1]}
program: |
  peer = 1 - rank
  mine, theirs = feed(f"x{rank}"), empty()
  sending = isend(mine, peer, group=f"from{rank}")
  receiving = irecv(theirs, peer, group=f"from{peer}")
  wait(sending)
  wait(receiving)
  fetch(f"y{rank}", theirs)
reference: |
  for r in range(2):
      fetch(f"y{r}", feed(f"x{1 - r}"), ranks=[r])
