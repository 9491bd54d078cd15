"""Hypothesis strategies for the arguments of ops. Each draws a `Call`."""

from functools import cache

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from tinygrad_edu import strategies

FLOATS = (np.float64, np.float32)
DTYPES = (*FLOATS, np.int64, np.int32)
ANY, POSITIVE, PROBABILITY = (-3, 3), (0.5, 3), (0.05, 0.95)

# Hypothesis takes longer to make and validate a strategy than to draw from it, so each is kept.
shapes, _arrays = cache(strategies.shapes), cache(strategies.arrays)


class Call:
    """Arguments for a function. The positional arrays are its inputs; the rest stay fixed."""

    def __init__(self, *args, **options):
        self.args, self.options = args, options
        self.inputs = [arg for arg in args if isinstance(arg, np.ndarray)]

    def bind(self, function):
        """Return `f(*inputs)`, which makes this call with other arrays or Tensors."""

        def f(*inputs):
            given = iter(inputs)
            args = [next(given) if isinstance(arg, np.ndarray) else arg for arg in self.args]
            return function(*args, **self.options)

        return f

    def __repr__(self):
        return f"Call(*{self.args!r}, **{self.options!r})"


def arrays(shape, domain=ANY, dtypes=DTYPES):
    """An array of any of these dtypes. Integers give ties; random programs put ties in floats."""
    return _of_any_dtype(tuple(shape), domain, FLOATS if domain[1] < 1 else tuple(dtypes))


@cache
@st.composite
def _of_any_dtype(draw, shape, domain, dtypes):
    return draw(_arrays(shape, draw(one_of(*dtypes)), *domain, ties=False))


def masks(shape):
    return strategies.arrays(shape, bool)


def axis_of(ndim):
    return st.integers(-ndim, ndim - 1)


@cache
@st.composite
def axis_tuples(draw, ndim, count=None):
    """Different axes in any order, each counted from the front or from the back."""
    count = draw(st.integers(0, ndim)) if count is None else count
    axes = draw(st.permutations(range(ndim)))[:count]
    return tuple(axis - ndim * draw(st.booleans()) for axis in axes)


@cache
def axes_of(ndim):
    return st.one_of(*[axis_of(ndim)] * (ndim > 0), st.none(), axis_tuples(ndim))


@cache
def optional_axis(ndim):
    return axis_of(ndim) | st.none() if ndim else st.none()


def one_of(*values):
    return st.sampled_from(values)


@st.composite
def unary(draw, *args, domain=ANY, dtypes=DTYPES, shape=None, **options):
    """One array. Each further argument is a strategy, or makes one from the array's `ndim`."""
    x = draw(arrays(draw(shapes() if shape is None else shape), domain, dtypes))

    def drawn(argument):
        return draw(argument(x.ndim) if callable(argument) else argument)

    return Call(x, *map(drawn, args), **{name: drawn(each) for name, each in options.items()})


def reduction(min_side=0, axis=axes_of, **options):
    return unary(shape=shapes(min_side=min_side), axis=axis, keepdims=st.booleans(), **options)


def along_axis(min_side=0, **options):
    return unary(shape=shapes(1, min_side=min_side), axis=axis_of, **options)


@st.composite
def broadcast(draw, *domains, dtypes=DTYPES):
    """An operand from each domain, in shapes that broadcast. One may be a Python number."""
    pairs = zip(draw(strategies.broadcastable_shapes(len(domains))), domains, strict=True)
    operands = [draw(arrays(shape, domain, dtypes)) for shape, domain in pairs]
    number = draw(one_of(None, None, *range(len(domains))))
    if number is not None:
        operands[number] = draw(arrays((), domains[number], dtypes)).item()
    return Call(*operands)


@st.composite
def choices(draw):
    call = draw(broadcast(ANY, ANY))
    full = np.broadcast_shapes(*map(np.shape, call.args))
    return Call(draw(masks(draw(one_of(full, full[1:], (2, *full))))), *call.args)


@st.composite
def gated(draw):
    shape = draw(shapes())
    return Call(draw(arrays(shape, dtypes=FLOATS)), draw(masks(draw(one_of(shape, (2, *shape))))))


@st.composite
def matrix_products(draw):
    return Call(*[draw(arrays(shape)) for shape in draw(strategies.matmul_shapes())])


@st.composite
def pairs(draw, max_dims=2):
    return Call(*[draw(arrays(draw(shapes(0, max_dims)))) for _ in "ab"])


@st.composite
def layers(draw):
    outputs, features = draw(shapes(2, 2))
    operands = (*draw(shapes(0, 2)), features), (outputs, features), (outputs,)
    return Call(*[draw(arrays(shape)) for shape in operands])


@st.composite
def sums_of_products(draw):
    """Subscripts with repeats, lone letters, `...`, sizes of 1, and maybe no explicit result."""
    sizes = dict(zip("ijkB", draw(shapes(4, 4)), strict=True))
    stack, terms, operands = draw(shapes(0, 2)), [], []
    for _ in range(draw(one_of(2, 1, 3, 4))):
        own = {letter: draw(one_of(size, size, 1)) for letter, size in sizes.items()}
        parts = draw(st.lists(one_of(*sizes), max_size=3))
        if draw(one_of(False, False, True)):
            parts.insert(draw(st.integers(0, len(parts))), "...")
        hidden = draw(one_of(stack, stack[1:], (1,) * len(stack)))
        shape = [size for part in parts for size in (hidden if part == "..." else [own[part]])]
        terms.append("".join(parts))
        operands.append(draw(arrays(shape, (-1, 1))))
    subscripts = ",".join(terms)
    if draw(st.booleans()):
        kept = [letter for letter in sizes if letter in subscripts and draw(st.booleans())]
        subscripts += "->" + "".join(draw(st.permutations([*kept, "..."])))
    return Call(subscripts, *operands)


@st.composite
def diagonals(draw):
    shape = draw(shapes(2))
    return Call(draw(arrays(shape)), draw(st.integers(-2, 2)), *draw(axis_tuples(len(shape), 2)))


@st.composite
def reshapes(draw):
    shape = draw(shapes())
    new = tuple(draw(st.permutations((*shape, 1))))
    with_rest = (-1, *new[1:]) if all(shape) else new
    return Call(draw(arrays(shape)), draw(one_of(new, with_rest, -1)))


@st.composite
def moves(draw):
    shape = draw(shapes())
    axes = axis_tuples(len(shape), draw(st.integers(0, len(shape))))
    return Call(draw(arrays(shape)), draw(axes), draw(axes))


@st.composite
def squeezes(draw):
    shape = draw(shapes())
    ones = [axis - len(shape) for axis, size in enumerate(shape) if size == 1]
    return Call(draw(arrays(shape)), axis=draw(one_of(None, tuple(ones), *ones)))


@st.composite
def stretches(draw):
    full = draw(shapes())
    shape = [draw(one_of(size, 1)) for size in full[draw(st.integers(0, len(full))) :]]
    return Call(draw(arrays(shape)), full)


@st.composite
def concatenations(draw):
    shape = list(draw(shapes(1)))
    axis, parts = draw(optional_axis(len(shape))), []
    for shape[axis or 0] in draw(shapes(1, 3)):
        parts.append(draw(arrays(tuple(shape))))
    return Call(*parts, axis=axis)


@st.composite
def stacks(draw):
    shape = draw(shapes(0, 2))
    parts = draw(st.lists(arrays(shape), min_size=1, max_size=3))
    return Call(*parts, axis=draw(axis_of(len(shape) + 1)))


@st.composite
def splits(draw):
    shape = draw(shapes(1))
    axis = draw(axis_of(len(shape)))
    sections = one_of(*[count for count in (2, 3, 1) if shape[axis] % count == 0])
    cuts = draw(sections | st.lists(st.integers(-5, 5), max_size=3))
    return Call(draw(arrays(shape)), cuts, axis=axis)


@cache
def widths(ndim):
    width = st.integers(0, 4)
    return width | st.tuples(width, width) | st.tuples(*[st.tuples(width, width)] * ndim)


def positions(shape, size):
    """Indices into an axis of this size, from the front or from the back, with repeats."""
    return strategies.arrays(shape, np.int64, -size, size - 1)


@st.composite
def takes(draw):
    shape = list(draw(shapes(1, min_side=1)))
    x, axis = draw(arrays(shape)), draw(axis_of(len(shape)))
    shape[axis] = draw(st.integers(0, 4))
    return Call(x, indices=draw(positions(shape, x.shape[axis])), axis=axis)


def indices(shape):
    kinds = [hnp.basic_indices(shape, allow_newaxis=True), masks(shape), masks(shape[:1])]
    if shape and all(shape):
        last = positions((4,), shape[-1])
        kinds += [hnp.integer_array_indices(shape), st.tuples(st.just(...), last)]
        kinds += [positions((4,), shape[0]).map(np.ndarray.tolist)]
    return st.one_of(kinds[::-1])


@st.composite
def reads(draw):
    shape = draw(shapes())
    return Call(draw(arrays(shape)), index=draw(indices(shape)))


@st.composite
def writes(draw):
    read = draw(reads())
    (x,), index = read.inputs, read.options["index"]
    shape = np.shape(x[index])
    values = draw(arrays(draw(one_of(shape, shape[1:], ())), dtypes=[x.dtype.type]))
    return Call(x, values, index=index)


@st.composite
def predictions(draw, domain, target_domain):
    shape, how = draw(shapes()), draw(one_of("mean", "sum", "none"))
    prediction, target = draw(arrays(shape, domain)), draw(arrays(shape, target_domain))
    if not shape and draw(st.booleans()):
        target = target.item()
    return Call(prediction, target, reduction="sum" if 0 in shape and how == "mean" else how)


@st.composite
def classifications(draw, soft):
    shape = draw(shapes(1, min_side=1))
    logits, axis = draw(arrays(shape)), draw(axis_of(len(shape)))
    options = {"axis": axis, "reduction": draw(one_of("mean", "sum", "none"))}
    if soft:
        return Call(logits, draw(arrays(shape, PROBABILITY)), **options)
    labels = draw(positions(logits.sum(axis).shape, shape[axis])) % shape[axis]
    return Call(logits, target=np.asarray(labels), **options)
