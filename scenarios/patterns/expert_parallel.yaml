# A mixture of experts, one on each rank. One all-to-all takes the tokens to their experts, and another brings
# the results back. The routing is uneven, and some ranks have no token for some experts.
version: 1
ranks: n
params: {n: 4}
program: |
  sent = [(rank + expert) % 3 for expert in range(world)]
  received = [(source + rank) % 3 for source in range(world)]
  routed = concat(*[feed(f"x{rank}_{expert}", count) for expert, count in enumerate(sent)])

  tokens = empty(sum(received))
  all_to_all(tokens, routed, splits=sent, out_splits=received)
  results = compute(f"expert{rank}", tokens)
  back = empty(sum(sent))
  all_to_all(back, results, splits=received, out_splits=sent)
  fetch(f"y{rank}", back)
reference: |
  outputs = [[] for source in range(world)]
  for expert in range(world):
      counts = [(source + expert) % 3 for source in range(world)]
      tokens = concat(*[feed(f"x{source}_{expert}", count) for source, count in enumerate(counts)])
      results = compute(f"expert{expert}", tokens)
      owners = [source for source, count in enumerate(counts) for token in range(count)]
      for position, source in enumerate(owners):
          outputs[source].append(part(results, position, len(owners)))
  for source in range(world):
      fetch(f"y{source}", concat(*outputs[source]), ranks=[source])
