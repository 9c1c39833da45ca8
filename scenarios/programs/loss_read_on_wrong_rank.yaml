# A V-shaped schedule ends on the first rank, but the loss is reported from the last, which holds only a placeholder.
# Modelled on https://github.com/pytorch/torchtitan/pull/935
version: 1
expect: ownership
ranks: 2
program: |
  loss = zeros()
  act = empty()
  if rank == 0:
      send(compute("S0", feed("x")), 1)
      recv(act, 1)
      loss = compute("S3", act)
  else:
      recv(act, 0)
      send(compute("S2", compute("S1", act)), 0)
  if rank == world - 1:
      fetch("loss", loss)
reference: |
  value = feed("x")
  for stage in range(4):
      value = compute(f"S{stage}", value)
  fetch("loss", value, ranks=[0])
