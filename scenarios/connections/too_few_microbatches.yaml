# With one microbatch, 1F1B batches an activation's send with the receive of that same activation's gradient. If the
# batch moves only as a whole, neither arrives.
# Modelled on https://github.com/pytorch/torchtitan/issues/775
version: 1
expect: hang
ranks: 2
program: |
  if rank == 0:
      act = compute("F", feed("x"))
      grad = empty()
      with batch():
          send(act, 1)
          recv(grad, 1)
      fetch("dx", compute("B", grad))
  else:
      act = empty()
      recv(act, 0)
      send(compute("FB", act), 0)
reference: |
  fetch("dx", compute("B", compute("FB", compute("F", feed("x")))), ranks=[0])
