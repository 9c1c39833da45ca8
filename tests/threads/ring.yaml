# Large enough for its lowering and its checks to be split among threads.
version: 1
ranks: 16
backend: gloo
params: {races: false}
program: |
  x = feed(f"x{rank}")
  for turn in range(400):
      y = empty()
      sent = isend(x, (rank + 1) % world, tag=turn % 2)
      if races and turn == rank: compute("early", out=x)
      recv(y, (rank - 1) % world, tag=turn % 2)
      wait(sent)
      x = compute(f"F{rank // 5}", y, cost=rank % 3)
  all_reduce(x)
  fetch("sum", x)
