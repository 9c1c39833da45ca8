# ZeRO-3 or FSDP. Each rank keeps a shard of every layer's weights. A side stream gathers the next layer while
# this one computes, and the backward pass gathers each again and reduce-scatters its gradient.
version: 1
ranks: n
params: {n: 4, layers: 3}
program: |
  shards = [feed(f"w{layer}_{rank}") for layer in range(layers)]

  def unshard(layer):
      with stream("unshard"):
          weights = empty(world)
          all_gather(weights, shards[layer])
          return weights, record()

  def each_layer(order, work):
      ahead = unshard(order[0])
      for position, layer in enumerate(order):
          weights, gathered = ahead
          if position + 1 < layers:
              ahead = unshard(order[position + 1])
          wait(gathered)
          work(layer, weights)
          record_stream(weights, "main")
          free(weights)

  inputs = [feed(f"x{rank}")]
  each_layer(range(layers), lambda layer, weights: inputs.append(compute("F", inputs[layer], weights)))

  slopes = [compute("loss", inputs[-1])]
  def backward(layer, weights):
      mine = empty()
      reduce_scatter(mine, compute("W", slopes[-1], inputs[layer], out=empty(world)), op="avg")
      fetch(f"grad{layer}_{rank}", mine)
      slopes.append(compute("I", slopes[-1], weights))
  each_layer(range(layers)[::-1], backward)
reference: |
  weights = [concat(*[feed(f"w{layer}_{r}") for r in range(world)]) for layer in range(layers)]
  sums = [zeros(world) for layer in range(layers)]
  for r in range(world):
      inputs = [feed(f"x{r}")]
      for layer in range(layers):
          inputs.append(compute("F", inputs[layer], weights[layer]))
      slope = compute("loss", inputs[-1])
      for layer in reversed(range(layers)):
          sums[layer] = add(sums[layer], compute("W", slope, inputs[layer], out=empty(world)))
          slope = compute("I", slope, weights[layer])
  for layer in range(layers):
      for r in range(world):
          fetch(f"grad{layer}_{r}", part(scale(sums[layer], 1 / world), r, world), ranks=[r])
