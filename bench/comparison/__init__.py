"""The code behind bench/compare. Each peer has one module, and its own program is in bench/peers."""
