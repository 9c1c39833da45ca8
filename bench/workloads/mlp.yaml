# An MLP of four layers, trained with SGD as a 1F1B pipeline of two stages.
version: 1
params: {WIDTH: 256, BATCH: 256, M: 8, STEPS: 100}
ranks: 2
microbatches: M
steps: STEPS
schedule: 1f1b
graph: |
  def layer(x, n):
      return x @ variable(f"w{n}", shape=[WIDTH, WIDTH])

  with placement([0]):
      h = relu(layer(relu(layer(feed("x", shape=[BATCH, WIDTH]), 0)), 1))
  with placement([1]):
      loss = mse_loss(layer(relu(layer(h, 2)), 3), feed("target", shape=[BATCH, WIDTH]))
      fetch("loss", loss)
      minimize(loss, optimizer="sgd", lr=0.1)
