"""`einsum`: any sum of products, written with a letter for each axis."""

from typing import Any

import numpy as np

from ..core import Array, composed
from .arguments import arrays
from .indexing import select
from .precision import wide_op
from .subscripts import from_lists, normalise, terms_of


@composed
def einsum(subscripts: Any, /, *operands: Array, optimize: Any = True) -> Array:
    """Multiply the `operands`, and sum over each letter that the result lacks, as NumPy does.

    `subscripts` has a letter for each axis of each operand and of the result, as in "ik,kj->ij". We
    always choose the order of the products ourselves, so `optimize` changes nothing.

    >>> A = tg.Tensor([[1, 2], [3, 4]])
    >>> tg.einsum("ij,j->i", A, [5, 6]), tg.einsum("ii", A)
    (Tensor([17, 39]), Tensor(5))
    """
    if not isinstance(subscripts, str):
        subscripts, operands = from_lists(subscripts, *operands)
    factors = arrays(*operands)
    terms, plain = normalise(subscripts, tuple([x.shape for x in factors]))
    triples = zip(factors, terms, terms_of(plain)[0], strict=True)
    return einsum_op(*[_with_axes(*triple) for triple in triples], subscripts=plain)


def _with_axes(x: Array, term: str, wanted: str) -> Array:
    """Take the diagonal of a repeated letter, and drop the axes of size 1 that broadcast."""
    if term == wanted:
        return x
    shape = [x.shape[term.index(letter)] for letter in wanted]
    if len(set(term)) == len(term):
        return x.reshape(shape)
    grid = dict(zip(wanted, np.indices(shape, sparse=True), strict=True))
    return select(x, tuple(grid.get(letter, 0) for letter in term))


@wide_op
def einsum_op(*operands: Array, subscripts: str) -> Array:
    """Here the result is explicit, no term repeats a letter, and each letter has one size."""
    return np.einsum(subscripts, *operands)


@einsum_op.gradient("operands")
def _(grad: Array, out: Array, *operands: Array, subscripts: str, position: int) -> Array:
    # The operand and the result change places: "ij,jk->ik" gives "ik,jk->ij" for the first.
    terms, result = terms_of(subscripts)
    others = list(operands)
    x, term = others.pop(position), terms.pop(position)
    given = ",".join([result, *terms])
    found = "".join([letter for letter in term if letter in given])
    share = einsum_op(grad, *others, subscripts=f"{given}->{found}")
    if found == term:
        return share
    # Forward summed over each letter that only this operand has, so the gradient repeats along it.
    sizes = [size if letter in found else 1 for letter, size in zip(term, x.shape, strict=True)]
    return np.broadcast_to(share.reshape(sizes), x.shape)
