# A stage releases its output straight after starting an asynchronous send. The allocator can hand the memory out
# while the send still reads it.
# Modelled on https://github.com/NVIDIA/Megatron-LM/pull/4047
version: 1
expect: race
ranks: 2
program: |
  if rank == 0:
      act = compute("F", feed("x0"))
      sending = isend(act, 1)
      free(act)
      fetch("next", compute("F", feed("x1")))
      wait(sending)
  else:
      act = empty()
      recv(act, 0)
      fetch("y", act)
reference: |
  fetch("next", compute("F", feed("x1")), ranks=[0])
  fetch("y", compute("F", feed("x0")), ranks=[1])
