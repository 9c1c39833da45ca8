# Rank 0 posts a broadcast early, then loads a new kernel, which waits for the whole device. The broadcast's root
# needs that kernel's output first.
# Modelled on https://github.com/vllm-project/vllm/pull/53577
version: 1
expect: hang
ranks: 2
groups: {pipe: [0, 1], tokens: [0, 1]}
connected: true
program: |
  def load_kernel():
      synchronize()

  if rank == 0:
      token = empty()
      with stream("tokens"):
          broadcast(token, 1, group="tokens")
          fetch("token", token)
      load_kernel()
      send(compute("draft", feed("x")), 1, group="pipe")
  else:
      act = empty()
      recv(act, 0, group="pipe")
      token = compute("sample", act)
      broadcast(token, 1, group="tokens")
      fetch("token", token)
reference: |
  fetch("token", compute("sample", compute("draft", feed("x"))))
