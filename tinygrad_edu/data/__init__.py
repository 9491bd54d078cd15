"""The course's data sets and your own files, as NumPy arrays with one example per row."""

from tinygrad_edu.data.batching import batches
from tinygrad_edu.data.digits import Digits, LabelledDigits
from tinygrad_edu.data.planar import flower
from tinygrad_edu.data.published import fashion_mnist, mnist, mnist_sample
from tinygrad_edu.data.reading import read, read_split

__all__ = [
    "Digits",
    "LabelledDigits",
    "batches",
    "fashion_mnist",
    "flower",
    "mnist",
    "mnist_sample",
    "read",
    "read_split",
]
