"""Reading the subscripts of an `einsum`, and saying what is wrong with malformed ones."""

import functools
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from ..core import Array, Shape

LETTERS = ascii_uppercase + ascii_lowercase  # in the order that NumPy sorts and numbers them


def terms_of(subscripts: str) -> tuple[list[str], str]:
    """The letters of each operand, and those of the result."""
    given, _, result = subscripts.partition("->")
    return given.split(","), result


def from_lists(*arguments: Any) -> tuple[str, tuple[Array, ...]]:
    """Read NumPy's other form, `einsum(A, [0, 1], v, [1], [0])`."""

    def term(axes: Any) -> str:
        if not isinstance(axes, list | tuple) or not all(map(_names_an_axis, axes)):
            raise TypeError(
                'einsum takes its subscripts first, as in einsum("ij,j->i", A, v), or after each '
                "operand a list of numbers from 0 to 51, as in einsum(A, [0, 1], v, [1], [0])."
            )
        return "".join("..." if axis is Ellipsis else LETTERS[axis] for axis in axes)

    given = ",".join(map(term, arguments[1::2]))
    return given + (f"->{term(arguments[-1])}" if len(arguments) % 2 else ""), arguments[:-1:2]


def _names_an_axis(axis: Any) -> bool:
    return axis is Ellipsis or (
        isinstance(axis, int | np.integer) and 0 <= int(axis) < len(LETTERS)
    )


@functools.lru_cache(maxsize=1024)
def normalise(subscripts: str, shapes: tuple[Shape, ...]) -> tuple[tuple[str, ...], str]:
    """A letter for each axis of each operand; and subscripts without repeats or broadcasting."""
    try:
        terms, result = _spelled_out(subscripts.replace(" ", ""), shapes)
        sizes = _sizes(terms, shapes, subscripts)
    except ValueError as error:
        call = ", ".join([repr(subscripts), *map(str, shapes)])
        raise ValueError(f"einsum({call}): {error}") from None
    plain = [
        "".join(letter for letter, size in own.items() if size == sizes[letter])
        for own in map(dict, map(zip, terms, shapes))
    ]
    return tuple(terms), f"{','.join(plain)}->{result}"


def _spelled_out(subscripts: str, shapes: tuple[Shape, ...]) -> tuple[list[str], str]:
    """Put letters in place of `...`, and work out the result if it is not given."""
    terms, result = terms_of(subscripts)
    for term in (*terms, result):
        if set(term.replace("...", "", 1)) - set(LETTERS):
            raise ValueError(f"{term!r} may hold only the letters a-z and A-Z, and one '...'.")
    if len(terms) != len(shapes):
        raise ValueError(f"the subscripts are for {len(terms)} operands, not {len(shapes)}.")
    counts = [_hidden_axes(term, shape) for term, shape in zip(terms, shapes, strict=True)]
    stack = "".join(letter for letter in LETTERS if letter not in subscripts)[: max(counts)]
    if len(stack) < max(counts):
        raise ValueError(f"there are more than {len(LETTERS)} different axes.")
    given = "".join(terms)
    if "->" not in subscripts:
        result = "..." + "".join(letter for letter in LETTERS if given.count(letter) == 1)
    for letter in result.replace("...", ""):
        if letter not in given:
            raise ValueError(f"the result's letter {letter!r} is in no operand.")
        if result.count(letter) > 1:
            raise ValueError(f"the result has the letter {letter!r} twice.")
    if stack and "..." not in result:
        raise ValueError("the result needs '...' too. To sum over those axes, give them letters.")
    pairs = zip(terms, counts, strict=True)
    terms = [term.replace("...", stack[len(stack) - count :]) for term, count in pairs]
    return terms, result.replace("...", stack)


def _hidden_axes(term: str, shape: Shape) -> int:
    """The number of axes that `...` stands for."""
    named = len(term.replace("...", ""))
    if named > len(shape) or (named < len(shape) and "..." not in term):
        raise ValueError(f"{term!r} names {named} axes, but its operand has shape {shape}.")
    return len(shape) - named


def _sizes(terms: list[str], shapes: tuple[Shape, ...], subscripts: str) -> dict[str, int]:
    """The size of each letter. A size of 1 broadcasts, but only between operands."""
    sizes: dict[str, int] = {}
    for term, shape in zip(terms, shapes, strict=True):
        for letter, size in zip(term, shape, strict=True):
            if size != shape[term.index(letter)]:
                raise ValueError(f"{letter!r} is repeated over unequal sizes of shape {shape}.")
            if sizes.get(letter, 1) == 1:
                sizes[letter] = size
            elif size not in (1, sizes[letter]):
                name = letter if letter in subscripts else "..."
                raise ValueError(f"{name!r} stands for both the sizes {sizes[letter]} and {size}.")
    return sizes
