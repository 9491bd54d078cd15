"""A fast `np.einsum`: two operands at a time, as a matrix product. Nothing here is a gradient."""

import functools
import itertools
import math

import numpy as np

from ..core import Array
from .subscripts import terms_of

SMALL = 4096  # below this many products, arranging matrices costs more than it saves


def contract(subscripts: str, *operands: Array) -> Array:
    """`np.einsum`, for explicit subscripts with no repeats within a term and no broadcasting."""
    terms, result = terms_of(subscripts)
    sizes = dict(zip("".join(terms), [size for x in operands for size in x.shape], strict=True))
    if len(operands) <= 3 and math.prod(sizes.values()) < SMALL:
        return np.einsum(subscripts, *operands)
    dtype = np.result_type(*operands)
    factors = [x.astype(dtype, copy=False) for x in operands]
    for i, j, kept in _order(subscripts, tuple(sizes.items())):
        b, a = (factors.pop(j), terms.pop(j)), (factors.pop(i), terms.pop(i))
        product, term = _multiply(*a, *b, kept, sizes)
        factors.append(product)
        terms.append(term)
    return np.einsum(f"{terms[0]}->{result}", factors[0])


@functools.lru_cache(maxsize=1024)
def _order(subscripts: str, sizes: tuple[tuple[str, int], ...]) -> list[tuple[int, int, str]]:
    """Which pair to multiply next, the one that frees most memory, and the letters it keeps."""
    (terms, result), size_of, steps = terms_of(subscripts), dict(sizes), []

    def size(term: str) -> int:
        return math.prod(map(size_of.__getitem__, term))

    while len(terms) > 1:
        uses, choices = "".join([result, *terms]), []
        for (i, a), (j, b) in itertools.combinations(enumerate(terms), 2):
            both = a + b
            kept = "".join(c for c in dict.fromkeys(both) if uses.count(c) > both.count(c))
            choices.append((size(kept) - size(a) - size(b), i, j, kept))
        _, i, j, kept = min(choices)
        terms = [*terms[:i], *terms[i + 1 : j], *terms[j + 1 :], kept]
        steps.append((i, j, kept))
    return steps


def _multiply(
    a: Array, of_a: str, b: Array, of_b: str, kept: str, sizes: dict[str, int]
) -> tuple[Array, str]:
    """The product of two operands as stacks of matrices, and the letters of its axes."""
    stack = "".join([c for c in of_a if c in of_b and c in kept])
    inner = "".join([c for c in of_a if c in of_b and c not in kept])
    rows = "".join([c for c in of_a if c not in of_b and c in kept])
    columns = "".join([c for c in of_b if c not in of_a and c in kept])

    def matrices(x: Array, term: str, *groups: str) -> Array:
        arranged = np.einsum(f"{term}->{''.join(groups)}", x)  # sums the letters only x has
        return arranged.reshape([math.prod([sizes[c] for c in group]) for group in groups])

    a, b = matrices(a, of_a, *stack, rows, inner), matrices(b, of_b, *stack, inner, columns)
    product = a * b if a.shape[-1] == 1 else a @ b
    term = stack + rows + columns
    return product.reshape([sizes[c] for c in term]), term
