# PyTorch's ZBV schedule, on stages that go out over four ranks and back again.
version: 1
ranks: 4
steps: 2
microbatches: 8
schedule: ../schedules/zbv_4_ranks.csv
expect: proved
graph: |
  with placement([0]):
      h = reader("x", shape=[16, 4])
  for stage, owner in enumerate([0, 1, 2, 3, 3, 2, 1, 0]):
      with placement([owner]):
          h = tanh(h @ variable(f"w{stage}", shape=[4, 4]))
  with placement([0]):
      loss = mse_loss(h, reader("target", shape=[16, 4]))
      fetch("loss", loss)
      minimize(loss, lr=0.1)
