# Trains an MLP whose time goes into matrix products. Each of STAGES stages has one wide block, and they
# alternate between two ranks. With SPLIT as `data` or `tensors`, both ranks share every block instead.
version: 1
params: {WIDTH: 512, ROWS: 256, M: 4, STAGES: 2, SPLIT: stages, STEPS: 2}
ranks: 2
microbatches: M
steps: STEPS
schedule: 1f1b
graph: |
  rows = "S0" if SPLIT == "data" else "B"
  up, down = ("S1", "S0") if SPLIT == "tensors" else ("B", "B")

  for stage in range(STAGES):
      with placement([stage % 2] if SPLIT == "stages" else [0, 1]):
          if stage == 0:
              x = feed("x", shape=[M * ROWS, 8], layout=rows) @ variable("in", shape=[8, WIDTH])
          h = relu(x @ variable(f"up{stage}", shape=[WIDTH, 2 * WIDTH], layout=up))
          x = to(h @ variable(f"down{stage}", shape=[2 * WIDTH, WIDTH], layout=down), rows)
          if stage == STAGES - 1:
              y = x @ variable("out", shape=[WIDTH, 8])
              loss = mse_loss(y, feed("target", shape=[M * ROWS, 8], layout=rows))
              fetch("loss", loss)
              minimize(loss, optimizer="sgd", lr=0.001)
