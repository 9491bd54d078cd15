"""`programs`: random graphs of our ops.

Hypothesis draws a plain list of steps, and we write a line of code for each. Any list makes a valid
program, so a failure shrinks by simply dropping steps and lowering numbers.
"""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from hypothesis import strategies as st
from numpy.typing import DTypeLike

from ..core import Array, Shape
from ..tensors import Tensor
from .lines import LINES
from .operands import SEEDS, random_array, roundings, shapes
from .program import NAMESPACE, Function, Program

T = TypeVar("T")

LARGEST = 8  # a result beyond this is scaled back, so that the next line cannot overflow
MAX_SIZE, MAX_DIMS = 150, 4


def programs(
    max_steps: int = 8,
    dtype: DTypeLike = np.float64,
    *,
    ties: bool = True,
    lines: Sequence[str] = LINES,
) -> st.SearchStrategy[Program]:
    """Draw `(f, inputs)`: a random function that returns one number, and leaves to call it on.

    Values are shared and broadcast. `f` also runs on plain arrays.

    - `max_steps`: the most lines to choose.
    - `dtype`: that of the inputs, float64 or float32.
    - `ties`: the inputs are often whole numbers, so that values tie and land on kinks.
    - `lines`: what a program is made of, as in `["{x} + {y}", "{m} @ {matrix}"]`. `{x}` is an
      earlier value and `{y}` broadcasts with it. `{m}` is a matrix, and `{matrix}` fits on its
      right.

    >>> from hypothesis import find
    >>> f, inputs = find(programs(), lambda program: True)
    >>> f
    def f(x1):
        t1 = -x1
        return tg.sin(t1).sum()
    """
    if max_steps < 1:
        raise ValueError(f"max_steps must be 1 or more, not {max_steps}.")
    if np.dtype(dtype) not in (np.float64, np.float32):
        raise ValueError(f"A program is in float64 or float32, not {np.dtype(dtype)}.")
    # A line, its first operand, and its other choices. Hypothesis cannot drop a much longer step.
    steps = st.tuples(st.sampled_from(lines), st.integers(0, 11), st.integers(0, 9999))
    dims = (2, 2) if any("{m}" in line for line in lines) else (1, 3)  # of the first input

    @st.composite
    def program(draw: st.DrawFn) -> Program:
        seeds, decimals = itertools.count(draw(SEEDS)), draw(roundings(ties))
        body = Body(lambda shape: random_array(next(seeds), decimals, shape, dtype, -3, 3))
        body.new_input(draw(shapes(*dims, min_side=1)))
        for step in draw(st.lists(steps, min_size=1, max_size=max_steps)):
            body.add(*step)
        return body.finish()

    return program()


class Body:
    """The lines of a function so far. Each is run as it is written, so its result is known."""

    def __init__(self, make_array: Callable[[Shape], Array]) -> None:
        self.make_array = make_array
        self.values: dict[str, Array] = {}
        self.lines: list[str] = []
        self.used: set[str] = set()

    def _new_name(self, letter: str) -> str:
        return f"{letter}{1 + sum(name.startswith(letter) for name in self.values)}"

    def new_input(self, shape: Shape) -> str:
        name = self._new_name("x")
        self.values[name] = self.make_array(shape)
        return name

    def add(self, line: str, operand: int = 0, options: int = 0) -> None:
        """Fill in a line and add it, unless its result is far too large."""
        before, result = dict(self.values), self._new_name("t")
        blanks = Blanks(self, line, operand, options)
        blanks["t"] = result
        line = line if "{t}" in line else "{t} = " + line
        code = re.sub(r"{(.+?)}", lambda blank: str(blanks[blank[1]]), line).split("; ")
        namespace = NAMESPACE | self.values
        with np.errstate(over="ignore", invalid="ignore"):
            exec("\n".join(code), namespace)
        value = np.asarray(namespace[result])
        largest = float(abs(value).max())
        if value.size > MAX_SIZE or value.ndim > MAX_DIMS or not largest < 1e4:
            self.values = before
            return
        if largest > LARGEST:
            scale = 2 ** math.ceil(math.log2(largest / 4))  # a power of two keeps ties exact
            code.append(f"{result} = {result} / {scale}")
            value = np.asarray(value / scale)
        self.values[result] = value
        self.lines += code
        self.used |= set(re.findall(r"\b[xt]\d+", " ".join(code))) - {result}

    def finish(self) -> Program:
        """Return a sum over each value that no line used. A plain sum would hide a softmax."""
        ends = [f"tg.sin({name}).sum()" for name in self.values if name not in self.used]
        inputs = {name: x for name, x in self.values.items() if name.startswith("x")}
        body = "".join(f"    {line}\n" for line in [*self.lines, f"return {' + '.join(ends)}"])
        f = Function(f"def f({', '.join(inputs)}):\n{body}")
        return Program(f, tuple(Tensor(x, requires_grad=True) for x in inputs.values()))


class Blanks(dict[str, Any]):
    """Fills each blank of one line, once, by the method of its name."""

    def __init__(self, body: Body, line: str, operand: int, options: int) -> None:
        self.body, self.digits = body, operand
        dims = [2] if "{m}" in line else range("{v}" in line or "{rows}" in line, MAX_DIMS + 1)
        self["x"] = self["v"] = self["m"] = self._operand(lambda shape: len(shape) in dims)
        self.shape: Shape = body.values[self["x"]].shape
        self.digits = options

    def __missing__(self, blank: str) -> Any:
        self[blank] = self._one_of(*blank.split("|")) if "|" in blank else getattr(self, blank)()
        return self[blank]

    def _one_of(self, *choices: T) -> T:
        """Choose by the next digit of a number, so that 0 makes each choice the simplest."""
        self.digits, digit = divmod(self.digits, len(choices))
        return choices[digit]

    def _operand(self, fits: Callable[[Shape], bool], *new: Shape) -> str:
        """An earlier value whose shape fits, the latest first, or an input of a `new` shape."""
        names = [name for name, x in reversed(self.body.values.items()) if fits(x.shape)]
        choices: list[str | Shape] = [*names[:1], *new, *names]
        chosen = self._one_of(*choices)
        return chosen if isinstance(chosen, str) else self.body.new_input(chosen)

    def _shaped(self, wanted: Shape) -> str:
        return self._operand(lambda shape: shape == wanted, wanted)

    def y(self) -> str:
        def broadcasts(shape: Shape) -> bool:
            pairs = zip(shape[::-1], self.shape[::-1], strict=False)
            return all(a == b or 1 in (a, b) for a, b in pairs)

        return self._operand(broadcasts, self.shape[1:], (*self.shape[:-1], 1))

    def same(self) -> str:
        return self._shaped(self.shape)

    def right(self) -> str:
        inner, stack = self.shape[-1], self.shape[:-2]
        return self._operand(
            lambda shape: shape[-2:][:1] == (inner,) and shape[:-2] in (stack, ()),
            *[(inner, 2), (inner,), (*(stack or (2,)), inner, 3)],
        )

    def matrix(self) -> str:
        inner = self.shape[-1]
        return self._operand(lambda shape: shape[:-1] == (inner,), (inner, 2), (inner, 3))

    def layer(self) -> str:
        return f"{self._shaped((2, self.shape[-1]))}, {self._shaped((2,))}"

    def rows(self) -> str:
        return str(self["x"]) + ("" if len(self.shape) == 2 else f".reshape(-1, {self.shape[-1]})")

    def images(self) -> str:
        return str(self["x"]) + ("" if len(self.shape) == 4 else f".reshape{self._image_shape()}")

    def _image_shape(self) -> Shape:
        return (1,) * (4 - len(self.shape)) + self.shape

    def filters(self) -> str:
        channels = self._image_shape()[1]
        groups = self._one_of(1, channels if channels < 4 else 1)
        weight = self._shaped((max(2, groups), channels // groups, 2, 2))
        bias = self._shaped((max(2, groups),)) if self._one_of(False, True) else None
        return f"{weight}, {bias}, groups={groups}"

    def axis(self) -> int:
        axes = [*range(len(self.shape)), *range(-len(self.shape), 0)]
        return int(self._one_of(*axes))

    def scale_and_shift(self) -> str:
        return f"{self._shaped(self.shape[-1:])}, {self._shaped(self.shape[-1:])}"

    def axes(self) -> str:
        axis = self._one_of(self["axis"], None, (0, -1) if len(self.shape) > 1 else (0,))
        return f"axis={axis}" + self._one_of("", ", keepdims=True")

    def index(self) -> str:
        mask = [place != 1 for place in range(self.shape[0])]
        return self._one_of("0", "::-1", "..., ::2", "[0, -1, 0]", "..., [0, 0]", "None", str(mask))

    def labels(self) -> str:
        sizes = list(self.shape)
        classes = sizes.pop(self["axis"])
        return f"np.arange({math.prod(sizes)}).reshape({tuple(sizes)}) % {classes}"
