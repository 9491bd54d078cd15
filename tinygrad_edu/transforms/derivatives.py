"""Derivatives as functions: `grad(f)` is the gradient of `f`, and `grad(grad(f))` the next one.

All are built on `vjp`. They nest to any order, and they leave every `.grad` alone. An input is a
number, an array or a Tensor, or a dict, list or tuple of arrays and Tensors. A result is part of a
graph only if it depends on a tensor that needs a gradient, so otherwise it is a plain value.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..core import Array, Node, clock, mode, read_array, setting, topological_order
from ..tensors import Tensor, as_gradient, read_tensor, tensor_at
from ..tensors.containers import for_each, inputs_in, items_of
from ..tensors.tensor import unrecorded
from .batching import vmap

Function: TypeAlias = Callable[..., Any]
Argnums: TypeAlias = int | Sequence[int]

BATCH_ELEMENTS = 2**22
"""`jacobian` finds as many rows at once as keeps all their gradients within this many numbers."""

FEWEST_ROWS = 12
"""For fewer rows than this, a loop is faster than `vmap`."""


class _Forward(NamedTuple):
    """A forward pass, and the way back through it."""

    out: Tensor
    pullback: Function
    aux: Any
    elements: int  # how many numbers the gradients of one backward pass hold


def vjp(f: Function, *inputs: Any) -> tuple[Tensor, Callable[[Array], tuple[Any, ...]]]:
    """Return `f(*inputs)`, and a function from a gradient at that result to those at the inputs.

    >>> out, pullback = tg.vjp(lambda x: x * x, [1.0, 2.0])
    >>> pullback([1.0, 10.0])
    (Tensor([ 2., 40.]),)
    """
    return _forward(f, inputs)[:2]


def _forward(f: Function, inputs: Sequence[Any], has_aux: bool = False) -> _Forward:
    # New variables, so that we find the slope in this argument only, even if f uses it otherwise.
    variables = [for_each(_new_variable, each) for each in inputs]
    ours = {variable.node for variable in items_of(variables)}
    with setting("grad_enabled", True), setting("differentiating", True):
        # f gets copies, as it may write to an argument (`x += 1`), and a leaf would refuse that.
        result = f(*[for_each(Tensor.copy, each) for each in variables])
        if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
            raise TypeError("With has_aux=True, the function must return a pair: (value, aux).")
        out, aux = (_as_tensor(result[0]), result[1]) if has_aux else (_as_tensor(result), None)
    root = out.node
    order = topological_order(root)
    within = set(ours)  # the nodes that depend on our variables: gradients need go nowhere else
    for node in order:
        if node.requires_grad and not within.isdisjoint(node.inputs):
            within.add(node)

    def pullback(gradient: Array) -> tuple[Any, ...]:
        seed = as_gradient(out, gradient)
        record = mode.grad_enabled and (_needs_graph(seed) or _has_other_inputs(order, ours))
        read = read_tensor if record else read_array
        with setting("grad_enabled", record):
            steps = mode.runner.backpropagate(
                root, seed if record else unrecorded(seed), read, within
            )
            found, now = {}, next(clock)
            for node, node_gradient, _ in steps:
                if node in ours:
                    found[node] = node_gradient
                else:
                    node.got_gradient_at = now  # which keeps the graph from being dropped as old
            return tuple(for_each(lambda x: _gradient_of(x, found), variables))

    def handed_out(x: Any) -> Any:
        if not isinstance(x, Tensor):
            return x
        graph = order if x is out else topological_order(x.node)
        return x.copy() if mode.grad_enabled and _has_other_inputs(graph, ours) else x.detach()

    elements = sum(math.prod(node.shape) for node in within)
    return _Forward(handed_out(out), pullback, for_each(handed_out, aux), elements)


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `grad(f, argnums, has_aux)`, but the function returns `(value, gradient)`.

    With `has_aux`, it returns `((value, aux), gradient)`.

    >>> tg.value_and_grad(lambda x: x**3)(2.0)
    (Tensor(8.), Tensor(12.))
    """

    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        out, pullback, aux, _ = _forward_in_some(f, argnums, args, kwargs, has_aux)
        if out.size != 1:
            raise ValueError(
                f"A gradient is of a single number, but the function returned shape {out.shape}. "
                "Reduce it with .sum() or .mean(), or use tg.jacobian."
            )
        return (out, aux) if has_aux else out, pullback(np.ones(out.shape))

    return both


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of `f`, which returns one number, in the argument or arguments at `argnums`.

    With `has_aux`, `f` returns `(value, aux)`, where `aux` is anything else that you want from it,
    and the function returns `(gradient, aux)`.

    >>> tg.grad(tg.grad(lambda x: x**3))(2.0)
    Tensor(12.)
    >>> tg.grad(lambda x: (x**3, x + 1), has_aux=True)(2.0)
    (Tensor(12.), Tensor(3.))
    """
    both = value_and_grad(f, argnums, has_aux)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, slopes = both(*args, **kwargs)
        return (slopes, value[1]) if has_aux else slopes

    return gradient


def for_scipy(f: Function) -> Callable[..., tuple[float, NDArray[np.float64]]]:
    """`value_and_grad(f)` as `scipy.optimize.minimize(..., jac=True)` takes it.

    `f` takes a vector of shape (n,), and any `args`, and returns one number. The function gives
    that as a float, and the gradient as a new float64 array of shape (n,).

    >>> tg.for_scipy(lambda x: (x * x).sum())(np.array([1.0, 2.0]))
    (5.0, array([2., 4.]))
    """
    both = value_and_grad(f)

    def objective(x: Array, *args: Any, **kwargs: Any) -> tuple[float, NDArray[np.float64]]:
        if inputs_in(x) is not None:
            raise TypeError("SciPy optimises one vector. Take that, and slice it in the function.")
        value, gradient = both(x, *args, **kwargs)
        return value.item(), gradient.numpy().astype(np.float64)

    return objective


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """The slope of each output of `f` in each input, in the shape `output.shape + input.shape`.

    `argnums` is the position of that input among the arguments, or a tuple of positions.

    >>> tg.jacobian(lambda x: x * x[0])([2.0, 3.0])
    Tensor([[4., 0.],
            [3., 2.]])
    """

    def all_slopes(*args: Any, **kwargs: Any) -> Any:
        out, pullback, _, elements = _forward_in_some(f, argnums, args, kwargs)
        # A row is a backward pass from one output. With no output, one still gives the shapes.
        count, step = out.size or 1, max(BATCH_ELEMENTS // (elements + out.size + 1), 1)

        def rows_from(start: int) -> Any:
            rows = np.arange(start, min(start + step, count))
            units = (rows[:, None] == np.arange(out.size)).reshape(len(rows), *out.shape)
            if len(rows) < FEWEST_ROWS:
                return for_each(lambda *slopes: ops.stack(slopes), *map(pullback, units))
            return vmap(pullback)(units.astype(out.dtype))

        def joined(*blocks: Tensor) -> Array:
            return ops.concatenate(blocks)[: out.size].reshape(out.shape + blocks[0].shape[1:])

        return for_each(joined, *map(rows_from, range(0, count, step)))

    return all_slopes


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """The second derivatives of `f` in the argument at `argnums`: (n, n) for a vector (n,).

    For a tuple of positions, `[i][j]` is the block of the i-th and the j-th.

    >>> tg.hessian(lambda x: x[0] ** 2 * x[1])([1.0, 3.0])
    Tensor([[6., 2.],
            [2., 0.]])
    """
    if isinstance(argnums, int):
        return jacobian(jacobian(f, argnums), argnums)
    rows = [jacobian(jacobian(f, first), argnums) for first in argnums]
    return lambda *args, **kwargs: tuple(row(*args, **kwargs) for row in rows)


def jvp(f: Function, inputs: Any, tangents: Any) -> tuple[Tensor, Tensor]:
    """Return `f(*inputs)`, and how fast it changes as the inputs move along the tangents.

    `inputs` and `tangents` are tuples or lists with an item for each argument, or one array each.
    As everywhere, a list of plain numbers is one array.

    >>> tg.jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0))
    (Tensor(6.), Tensor(3.))
    """
    if not (isinstance(inputs, tuple) or (isinstance(inputs, list) and inputs_in(inputs))):
        inputs, tangents = (inputs,), (tangents,)
    if not isinstance(tangents, tuple | list) or len(tangents) != len(inputs):
        raise ValueError(f"jvp needs a tuple with a tangent for each of the {len(inputs)} inputs.")
    out, pullback = vjp(f, *inputs)

    # The pullback is u -> u @ J. So (u @ J) @ tangent is linear in u, with gradient J @ tangent.
    def along_tangents(u: Tensor) -> Array:
        pairs = zip(pullback(u), tangents, strict=True)
        products = [for_each(lambda g, t: (g * as_gradient(g, t)).sum(), *pair) for pair in pairs]
        return sum(items_of(products))

    change = grad(along_tangents)(np.zeros(out.shape, out.dtype))
    connected = out.requires_grad or any(map(_needs_graph, items_of(tangents)))
    return out, change if connected else change.detach()


def _forward_in_some(
    f: Function,
    argnums: Argnums,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    has_aux: bool = False,
) -> _Forward:
    """`vjp` in the arguments at `argnums`, with the others held fixed."""
    given = [argnums] if isinstance(argnums, int) else list(argnums)
    places = [place % len(args) for place in given if -len(args) <= place < len(args)]
    if len(set(places)) != len(given):
        raise ValueError(
            f"argnums={argnums} must name distinct arguments, of the {len(args)} given."
        )

    def of_chosen(*chosen: Any) -> Any:
        replaced = dict(zip(places, chosen, strict=True))
        return f(*[replaced.get(place, each) for place, each in enumerate(args)], **kwargs)

    forward = _forward(of_chosen, [args[place] for place in places], has_aux)
    if isinstance(argnums, int):
        return forward._replace(pullback=lambda gradient: forward.pullback(gradient)[0])
    return forward


def _new_variable(x: Array) -> Tensor:
    if callable(x):
        raise TypeError(
            f"A {type(x).__name__} cannot be a variable. For the gradients of a model's "
            "parameters, call backward() on its loss."
        )
    if not isinstance(x, Tensor):
        return Tensor(x, requires_grad=True)
    if x.requires_grad and mode.grad_enabled:
        return x.copy()
    variable = x.detach() if x.dtype.kind == "f" else x.astype(float)
    variable.node.requires_grad = True
    return variable


def _needs_graph(x: Array) -> bool:
    return isinstance(x, Tensor) and x.requires_grad


def _has_other_inputs(order: Iterable[Node], ours: set[Node]) -> bool:
    """Whether a graph depends on a tensor, other than our variables, that can take a gradient.

    If so, a result must stay in the graph: in `grad(lambda x: w * x)`, the slope depends on `w`.
    Such a tensor is a leaf, or older than our variables, as the variable of an outer `grad` is.
    It counts only while someone holds it, since nobody could ask for its gradient otherwise.
    """
    start = min((node.time for node in ours), default=0)
    return any(
        node.owner is not None and node.owner() is not None
        for node in order
        if node.requires_grad and node not in ours and (node.op is None or node.time < start)
    )


def _gradient_of(variable: Tensor, found: dict[Node, Array]) -> Tensor:
    gradient = found[variable.node].copy() if variable.node in found else np.zeros_like(variable)
    return gradient if isinstance(gradient, Tensor) else tensor_at(Node(np.asarray(gradient)))


def _as_tensor(out: Any) -> Tensor:
    if out is None or isinstance(out, tuple | list | dict):
        raise TypeError(
            f"The function must return one tensor, not {type(out).__name__}. To return several, "
            "join them with tg.stack or tg.concatenate. For `(loss, extra)`, pass has_aux=True."
        )
    tensor = out if isinstance(out, Tensor) else Tensor(out)
    return tensor if tensor.dtype.kind == "f" else tensor.astype(float)
