# gloo's `reduce` uses every member's buffer for partial sums, so rank 1 no longer has its input afterwards.
version: 1
expect: wrong_value
ranks: 2
backend: gloo
program: |
  x = feed(f"x{rank}", count=8)
  reduce(x, 0)
  if rank == 1:
      fetch("mine", x)
reference: |
  fetch("mine", feed("x1", count=8), ranks=[1])
