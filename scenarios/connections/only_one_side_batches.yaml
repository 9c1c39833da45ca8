# Rank 0 batches an exchange that rank 1 makes as two calls. It finishes only if the members of a batch move
# independently.
# Modelled on https://github.com/NVIDIA/nccl/issues/1279
version: 1
expect: hang
ranks: 2
program: |
  peer = 1 - rank
  mine = feed(f"x{rank}")
  theirs = empty()
  if rank == 0:
      with batch():
          send(mine, peer)
          recv(theirs, peer)
  else:
      send(mine, peer)
      recv(theirs, peer)
  fetch(f"y{rank}", theirs)
reference: |
  fetch("y0", feed("x1"), ranks=[0])
  fetch("y1", feed("x0"), ranks=[1])
