# Two feed-forward blocks in two stages, each with its wide layer split over two ranks.
version: 1
ranks: 4
params: {batch: 8}
microbatches: 4
model:
  path: blocks.onnx
  tensor: 2
  cuts: ["block1/*"]
  layouts:
    "*.up.weight": S1
    "*.up.bias": S0
    "*.down.weight": S0
