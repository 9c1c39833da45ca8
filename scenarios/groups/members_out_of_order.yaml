# Rank 2 holds the first shard, but the group lists it last, so the gathered parts are out of order.
version: 1
expect: wrong_value
ranks: 3
groups:
  shards: {ranks: [0, 1, 2]}
program: |
  whole = empty(3)
  all_gather(whole, feed(f"shard{(rank + 1) % 3}"), group="shards")
  fetch("whole", whole)
reference: |
  fetch("whole", concat(*[feed(f"shard{i}") for i in range(3)]))
