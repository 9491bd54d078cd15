"""Plots of how a network learns: its loss, its activations, and its gradients."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ...core import Node, backpropagate, setting, topological_order, value_of
from ...inspection import find_users
from ...naming import find_names
from ...ops import add, subtract
from ...tensors import Tensor, seed_for
from .style import BLUE, GREY, ORANGE, Figure, label_axes, new_figure

MAX_TICKS = 30

Losses = Sequence[float | Tensor]


def loss_curves(losses: Losses | Mapping[str, Losses]) -> Figure:
    """The loss at each step of training.

    `losses` is a sequence with a number for each step, or a dict of such by name, for a panel each.

    >>> figure = loss_curves({"rate 0.1": [0.9, 0.7, 0.6], "rate 1.0": [0.9, 0.4, 0.2]})
    >>> len(figure.axes)
    2
    """
    if not isinstance(losses, Mapping):
        losses = {"Loss": losses}
    if not losses or any(len(curve) == 0 for curve in losses.values()):
        raise ValueError("loss_curves needs at least one run, and a loss in each run.")
    columns = min(len(losses), 3)
    rows = math.ceil(len(losses) / columns)
    figure = new_figure(5 * columns, 3.6 * rows)
    for position, (name, curve) in enumerate(losses.items(), start=1):
        axes = figure.add_subplot(rows, columns, position)
        values = np.array([value_of(loss) for loss in curve], dtype=float).reshape(len(curve), -1)
        if values.shape[1] != 1:
            raise ValueError(f"A loss is one number, but {name!r} has {values.shape[1]} a step.")
        values = values[:, 0]
        last = (len(values) - 1, values[-1])
        axes.plot(values, color=BLUE, linewidth=1.6)
        axes.plot(*last, "o", color=BLUE, markersize=5)
        axes.annotate(
            f"{values[-1]:.3g}", last, (0, 9), textcoords="offset points", ha="center", color=BLUE
        )
        axes.update_datalim([(0, 0)])
        axes.autoscale_view()
        axes.locator_params(axis="x", integer=True)
        axes.grid(axis="y", color=GREY, alpha=0.5, linewidth=0.6)
        label_axes(axes, name, "step", "loss")
    return figure


def activation(
    function: Callable[[Tensor], Tensor], low: float = -5, high: float = 5, title: str | None = None
) -> Figure:
    """A `function` that acts on each element, beside the derivative that backward finds for it.

    Both are drawn from `low` to `high`. The `title` is by default the function's name.

    >>> [axes.get_title(loc="left") for axes in activation(tg.tanh).axes]
    ['tanh', 'its derivative']
    """
    if not -math.inf < low < high < math.inf:
        raise ValueError(f"The range must run from a number to a larger one, not {low} to {high}.")
    z = Tensor(np.linspace(low, high, 1001), requires_grad=True)
    with setting("grad_enabled", True):
        a = function(z)
    if not isinstance(a, Tensor) or a.shape != z.shape:
        raise ValueError("The function must return a Tensor with one value for each input.")
    passed = backpropagate(a.node, np.ones(a.shape, a.dtype))
    slope = next((gradient for node, gradient, _ in passed if node is z.node), np.zeros(z.shape))

    name = getattr(function, "__name__", type(function).__name__).replace("<lambda>", "g")
    figure = new_figure(9, 3.5)
    panels = (a.numpy(), BLUE, title or name, "g(z)"), (slope, ORANGE, "its derivative", "g′(z)")
    for axes, (values, colour, heading, y) in zip(figure.subplots(1, 2), panels, strict=True):
        axes.plot(z.numpy(), values, color=colour, linewidth=2)
        axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)
        axes.grid(color=GREY, alpha=0.4, linewidth=0.6)
        label_axes(axes, heading, "z", y)
    return figure


def gradient_sizes(loss: Tensor, title: str = "Size of the gradient") -> Figure:
    """The root mean square of the gradient of `loss` at each weight, from first layer to last.

    Biases, and other parameters with one value per unit, are left out unless there are no others.
    It runs its own backward pass, and leaves `.grad` alone. `title` is the heading.

    >>> W1, W2 = tg.Tensor(np.eye(2), True), tg.Tensor(np.eye(2), True)
    >>> figure = gradient_sizes((W2 @ tg.tanh(W1)).sum())
    >>> [label.get_text() for label in figure.axes[0].get_xticklabels()]
    ['W1', 'W2']
    """
    if not isinstance(loss, Tensor):
        raise TypeError(f"gradient_sizes takes the loss, a Tensor, not a {type(loss).__name__}.")
    sizes, users = {}, find_users(topological_order(loss.node))
    for node, gradient, _ in backpropagate(loss.node, seed_for(loss)):
        if node.op is None and gradient.size:
            # Unlike a sum of squares, hypot neither overflows nor rounds a tiny gradient to zero.
            length = np.hypot.reduce(gradient, axis=None, dtype=float, initial=0)
            sizes[node] = length / math.sqrt(gradient.size)
    weights = [node for node in sizes if len(node.shape) > 1 and not _is_bias(node, users[node])]
    shown = sorted(weights or sizes, key=lambda node: ((users[node] or [node])[0].time, node.time))
    names = find_names(loss.node)
    values = np.array([sizes[node] for node in shown])

    figure = new_figure(min(max(5.5, 0.45 * len(shown)), 11), 4)
    axes = figure.add_subplot()
    on_scale = np.isfinite(values) & (values > 0)
    axes.plot(np.where(on_scale, values, np.nan), "o-", color=BLUE, linewidth=1.4, markersize=5)
    # Show two powers of ten at least, so that a small difference does not look like a large one.
    powers = np.log10(values[on_scale]) if on_scale.any() else np.zeros(1)
    powers = powers.clip(-250, 250)
    axes.set_ylim(10 ** (powers.min() - 1), 10 ** (powers.max() + 1))
    axes.set(yscale="log", xlim=(-0.5, len(shown) - 0.5))
    ticks = range(0, len(shown), math.ceil(len(shown) / MAX_TICKS) or 1)
    labels = [names.get(shown[i], str(shown[i].shape)) for i in ticks]
    axes.set_xticks(ticks, labels, rotation=40, ha="right", parse_math=False)
    for i in np.flatnonzero(~on_scale):  # a log scale has no place for 0, inf or nan
        place = (float(i), 0.95 if values[i] else 0.02)
        axes.annotate(
            f"{values[i]:g}", place, xycoords=("data", "axes fraction"), ha="center", color=ORANGE
        )
    axes.grid(axis="y", color=GREY, alpha=0.5, linewidth=0.6)
    label_axes(axes, title, "from the first layer to the last", "root mean square")
    return figure


def _is_bias(node: Node, users: list[Node]) -> bool:
    """The course keeps a bias as a column, which only its use tells from a matrix of weights."""
    is_added = any(user.op in (add, subtract) for user in users)
    return is_added and max(node.shape) == math.prod(node.shape)
