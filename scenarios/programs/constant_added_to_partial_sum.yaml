# Every rank adds a constant to its own addend before the reduction, so the total holds it once for each rank.
# Modelled on https://github.com/pytorch/pytorch/issues/163193
version: 1
expect: wrong_value
ranks: 2
program: |
  total = feed(f"addend{rank}")
  total = add(total, feed("constant"))
  all_reduce(total)
  fetch("total", total)
reference: |
  fetch("total", add(add(feed("addend0"), feed("addend1")), feed("constant")))
