# Sharded training over M micro-batches and L layers, in four groups of DP replicas. A layer gathers
# its weights for each pass and scatters their gradient, and all ranks sum a loss for each micro-batch.
# One rank takes a unit over each loss and holds the others up, so the makespan is M (3 L + 1).
version: 1
params: {DP: 8, L: 4, M: 8}
ranks: 4 * DP
backend: nccl
groups:
  replicas0: "range(0, world, 4)"
  replicas1: "range(1, world, 4)"
  replicas2: "range(2, world, 4)"
  replicas3: "range(3, world, 4)"
program: |
  replicas = f"replicas{rank % 4}"
  shards = [feed(f"w{layer}_{rank}") for layer in range(L)]
  weights = empty(DP)

  for m in range(M):
      x = feed(f"x{m}_{rank}")
      for layer in range(L):
          all_gather(weights, shards[layer], group=replicas)
          x = compute("F", x, weights, cost=1)
      x = compute("loss", x, cost=1 if rank == m % world else 0)
      all_reduce(x)
      for layer in reversed(range(L)):
          all_gather(weights, shards[layer], group=replicas)
          gradient = compute("B", weights, x, cost=2)
          reduce_scatter(x, gradient, group=replicas)
