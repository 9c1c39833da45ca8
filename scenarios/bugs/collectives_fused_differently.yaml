# OneFlow #6364. Neighbouring all-reduces over the same ranks are fused into one call. Each rank drops the
# requests that it has no part in before it groups the rest, so on a 2 x 2 mesh rank 0 fuses `a` with `c`,
# while for rank 1 `b` lies between them. Calls that disagree like this can deadlock NCCL.
version: 1
ranks: 4
groups: {row: [0, 1], column: [1, 3]}
expect: mismatch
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
      for names, group in fused(own(requests, r)):
          name = "+".join(names)
          grads = buffer(name, r, [len(names)])
          sums = buffer(f"sum of {name}", r, [len(names)])
          backward = task(f"backward {name}", r, does=compute(name, out=grads))
          call = all_reduce(grads, out=sums, group=group)
          data(backward, task(name, r, lane=calls, does=call))
