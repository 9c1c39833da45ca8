# MLP blocks trained on DP x TP x PP ranks. Each stage is a DP x TP mesh: the batch is split over
# one axis, and the weights over the other, as in Megatron. A rank's part does not grow with the job.
version: 1
params: {DP: 2, TP: 2, PP: 4, M: 8, STEPS: 2}
ranks: DP * TP * PP
microbatches: M
steps: STEPS
graph: |
  width = 4
  hidden = 2 * TP
  shape = [DP * M, width]
  rows = ["S0", "B"]

  def mesh(stage):
      return [[(stage * DP + d) * TP + t for t in range(TP)] for d in range(DP)]

  with placement(mesh(0)):
      x = feed("x", shape=shape, layout=rows)
  for stage in range(PP):
      with placement(mesh(stage)):
          x = to(x, rows)
          up = variable(f"up{stage}", shape=[width, hidden], layout=["B", "S1"])
          down = variable(f"down{stage}", shape=[hidden, width], layout=["B", "S0"])
          x = tanh(to(gelu(x @ up) @ down, rows) + x)
  with placement(mesh(PP - 1)):
      loss = mse_loss(x, feed("target", shape=shape, layout=rows))
      fetch("loss", loss)
      minimize(loss, lr=0.01)
