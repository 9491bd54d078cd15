"""The course's data sets, as NumPy arrays with one example per row."""

from tinygrad_edu.data.batching import batches
from tinygrad_edu.data.digits import Digits, mnist, mnist_sample
from tinygrad_edu.data.planar import flower

__all__ = ["Digits", "batches", "flower", "mnist", "mnist_sample"]
