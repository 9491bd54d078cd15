"""`einsum` as matrix products of two operands at a time, first the pair that leaves the least."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from ..core import Array
from ..ops.einsum import einsum_op
from ..ops.subscripts import terms_of
from .registry import kernel_for

SMALL = 4096  # below this many multiplications, arranging matrices costs more than it saves


@kernel_for(einsum_op)
def contract(*operands: Array, subscripts: str) -> Array:
    """`np.einsum`, for explicit subscripts with no repeats within a term and no broadcasting."""
    terms, result = terms_of(subscripts)
    sizes = dict(zip("".join(terms), [size for x in operands for size in x.shape], strict=True))
    if len(operands) <= 3 and math.prod(sizes.values()) < SMALL:
        return np.einsum(subscripts, *operands)
    dtype = np.result_type(*operands)
    factors = [x.astype(dtype, copy=False) for x in operands]
    while len(terms) > 1:
        _, i, j, kept = min(_choices(terms, result, sizes))
        b, a = (factors.pop(j), terms.pop(j)), (factors.pop(i), terms.pop(i))
        factor, term = _multiply(*a, *b, kept, sizes)
        factors.append(factor)
        terms.append(term)
    return np.einsum(f"{terms[0]}->{result}", factors[0])


def _choices(
    terms: list[str], result: str, sizes: dict[str, int]
) -> Iterator[tuple[int, int, int, str]]:
    """For each pair: the memory that its product adds, its indices, and the letters it keeps."""
    uses = "".join([result, *terms])
    for (i, a), (j, b) in itertools.combinations(enumerate(terms), 2):
        kept = "".join(c for c in dict.fromkeys(a + b) if uses.count(c) > (a + b).count(c))
        after, of_a, of_b = [math.prod(map(sizes.__getitem__, term)) for term in (kept, a, b)]
        yield after - of_a - of_b, i, j, kept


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
    factor = a * b if a.shape[-1] == 1 else a @ b
    term = stack + rows + columns
    return factor.reshape([sizes[c] for c in term]), term
