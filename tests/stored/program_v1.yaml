version: 1
params: {n: 2}
ranks: n
backend: nccl-lazy
groups: {pair: [0, 1]}
assume: [unbuffered]
memory_limit: 1KiB
faults:
  - slow_link: {rank: 0, peer: 1, delay: 2}
expect: race
program: |
  x = compute(choose(["F", "G"]), feed(f"x{rank}", count=4))
  call = all_reduce(x, group="pair", async_op=True)
  fetch("y", scale(x, 0.5))
