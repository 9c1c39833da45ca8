# The group lists its members in the order of their shards.
version: 1
ranks: 3
groups:
  shards: {ranks: [2, 0, 1]}
program: |
  whole = empty(3)
  all_gather(whole, feed(f"shard{(rank + 1) % 3}"), group="shards")
  fetch("whole", whole)
reference: |
  fetch("whole", concat(*[feed(f"shard{i}") for i in range(3)]))
