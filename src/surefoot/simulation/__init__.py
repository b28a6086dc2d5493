"""Run a model: `Simulator`, `State`, `Tape`, and the bridges to PyTorch and JAX."""
