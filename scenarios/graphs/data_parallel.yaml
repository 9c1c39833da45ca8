# Each rank takes some rows of the batch, and the gradients are summed once a step.
version: 1
ranks: count
params: {count: 3}
steps: 3
microbatches: 2
expect: proved
graph: |
  with placement(range(world)):
      x = feed("x", shape=[16, 4], layout="S0")
      labels = feed("labels", shape=[16], dtype="i64", layout="S0")
      hidden = relu(x @ variable("w1", shape=[4, 8]) + variable("b1", shape=[8]))
      loss = cross_entropy(hidden @ variable("w2", shape=[8, 3]), labels)
      fetch("loss", loss)
      minimize(loss, optimizer="adamw", lr=0.01)
