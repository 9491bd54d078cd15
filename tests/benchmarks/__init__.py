"""Training steps beside PyTorch, JAX and NumPy. Run `python -m tests.benchmarks`, on Linux."""
