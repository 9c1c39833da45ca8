# A gradient hook starts each expert's reduce-scatter. On a rank that routed no token to an expert the hook never
# fires, and later calls pair with the wrong ones.
# Modelled on https://github.com/deepspeedai/DeepSpeed/issues/4808
version: 1
expect: mismatch
ranks: 2
program: |
  tokens = [5, choose([0, 3])]
  for expert in range(2):
      if tokens[expert] > 0:
          shard = empty(count=2)
          reduce_scatter(shard, feed(f"grad{expert}_{rank}", count=4))
  norm = feed(f"norm{rank}")
  all_reduce(norm)
  fetch("norm", norm)
reference: |
  fetch("norm", add(feed("norm0"), feed("norm1")))
