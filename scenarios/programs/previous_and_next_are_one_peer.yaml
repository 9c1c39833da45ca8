# With two stages, both neighbours are the same rank. The batch's messages pair by position, so the gradient and the
# activation change places.
# Modelled on https://github.com/NVIDIA/Megatron-LM/pull/5271
version: 1
expect: wrong_value
params: {stages: 2}
ranks: stages
program: |
  before = (rank - 1) % world
  after = (rank + 1) % world
  act = feed(f"act{rank}")
  grad = feed(f"grad{rank}")
  act_in = empty()
  grad_in = empty()
  with batch():
      send(grad, before)
      recv(act_in, before)
      send(act, after)
      recv(grad_in, after)
  fetch(f"act_in{rank}", act_in)
  fetch(f"grad_in{rank}", grad_in)
reference: |
  for r in range(stages):
      fetch(f"act_in{r}", feed(f"act{(r - 1) % stages}"), ranks=[r])
      fetch(f"grad_in{r}", feed(f"grad{(r + 1) % stages}"), ranks=[r])
