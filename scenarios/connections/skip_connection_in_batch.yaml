# Stage 0 feeds stages 1 and 2 in one batch, and stage 2 takes both its inputs in one batch. That ties stage 1's input
# to its own output.
# Modelled on https://github.com/pytorch/PiPPy/issues/969
version: 1
expect: hang
ranks: 3
program: |
  if rank == 0:
      skip = feed("x")
      act = compute("S0", skip)
      with batch():
          send(act, 1)
          send(skip, 2)
  elif rank == 1:
      act = empty()
      recv(act, 0)
      send(compute("S1", act), 2)
  else:
      skip = empty()
      act = empty()
      with batch():
          recv(skip, 0)
          recv(act, 1)
      fetch("y", compute("S2", act, skip))
reference: |
  x = feed("x")
  fetch("y", compute("S2", compute("S1", compute("S0", x)), x), ranks=[2])
