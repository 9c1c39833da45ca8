# The step that `nccl_experiments step` makes with plain calls: one all-reduce of 8 KiB.
version: 1
ranks: 2
params: {count: 1000}
steps: count
tasks: |
  for r in range(world):
      mine, total = buffer("mine", r, [1024], init=0), buffer("total", r, [1024])
      task("sum", r, lane=lane("world", r, kind="queue", ordered=True), does=all_reduce(mine, out=total))
