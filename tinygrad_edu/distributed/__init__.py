"""Training in several processes, as in `mpiexec -n 4 python train.py`. It needs the `mpi` extra.

Each process has a copy of the model, and its own share of each batch. The mean of their gradients
is the gradient of the whole batch, so all take the same step. Without `mpiexec` there is one.
"""

from .exchange import average_gradients, broadcast
from .processes import rank, size

__all__ = ["rank", "size", "broadcast", "average_gradients"]
