# The gradients share one flat buffer. Its second half is reduced while the first is still being computed.
version: 1
ranks: 2
program: |
  flat = empty(4)
  pending = []
  for layer in [1, 0]:
      bucket = flat[2 * layer:2 * layer + 2]
      compute(f"backward{layer}", feed(f"x{rank}", count=2), out=bucket)
      pending.append(all_reduce(bucket, async_op=True))
  for handle in pending:
      wait(handle)
  fetch("gradients", flat)
reference: |
  def gradient(layer):
      return add(*[compute(f"backward{layer}", feed(f"x{r}", count=2)) for r in range(2)])

  fetch("gradients", concat(gradient(0), gradient(1)))
