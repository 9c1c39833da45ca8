# DistributedDataParallel. Each layer's gradient is averaged as soon as it is there, while the backward pass goes
# on, and the update waits for all of them.
version: 1
ranks: n
params: {n: 4, layers: 3}
program: |
  slope = feed(f"slope{rank}")
  pending = []
  for layer in reversed(range(layers)):
      gradient = compute(f"W{layer}", slope)
      pending.append((layer, gradient, all_reduce(gradient, op="avg", async_op=True)))
      slope = compute(f"I{layer}", slope)
  for layer, gradient, averaged in pending:
      wait(averaged)
      fetch(f"w{layer}", add(feed(f"old_w{layer}"), scale(gradient, -0.1)))
reference: |
  slopes = [feed(f"slope{r}") for r in range(world)]
  for layer in reversed(range(layers)):
      weights = feed(f"old_w{layer}")
      for slope in slopes:
          weights = add(weights, scale(compute(f"W{layer}", slope), -0.1 / world))
      fetch(f"w{layer}", weights)
      slopes = [compute(f"I{layer}", slope) for slope in slopes]
