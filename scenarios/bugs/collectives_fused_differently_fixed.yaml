# OneFlow #6364. Every rank groups the whole list, in which `b` keeps `a` and `c` apart, and only then drops
# what it has no part in.
version: 1
ranks: 4
groups: {row: [0, 1], column: [1, 3]}
expect: proved
tasks: |
  members = {"row": [0, 1], "column": [1, 3]}
  requests = [("a", "row"), ("b", "column"), ("c", "row")]

  def fused(requests):
      calls = []
      for name, group in requests:
          if calls and calls[-1][1] == group:
              calls[-1][0].append(name)
          else:
              calls.append(([name], group))
      return calls

  def own(items, r):
      return [item for item in items if r in members[item[1]]]

  for r in range(world):
      calls = lane("calls", r, kind="queue", ordered=True)
      for names, group in own(fused(requests), r):
          name = "+".join(names)
          grads = buffer(name, r, [len(names)])
          sums = buffer(f"sum of {name}", r, [len(names)])
          backward = task(f"backward {name}", r, does=compute(name, out=grads))
          call = all_reduce(grads, out=sums, group=group)
          data(backward, task(name, r, lane=calls, does=call))
