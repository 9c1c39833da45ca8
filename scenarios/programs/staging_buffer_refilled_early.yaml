# The host writes the next step's input into a staging buffer while the previous step's copy may still be queued. A
# step can then run on its successor's input.
# Modelled on https://github.com/vllm-project/vllm/pull/47644
version: 1
expect: race
ranks: 1
program: |
  staging = empty()
  for step in range(2):
      fill(staging, f"x{step}")
      on_device = copy(staging)
      fetch(f"y{step}", compute("model", on_device))
reference: |
  for step in range(2):
      fetch(f"y{step}", compute("model", feed(f"x{step}")))
