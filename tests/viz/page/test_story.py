"""What goes into a page, and how much of it."""

import re
from pathlib import Path

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Tensor
from tinygrad_edu.viz.page import notebook_html, page_html
from tinygrad_edu.viz.page.story import MOST_TENSORS, tell

from . import networks


def numbers(grid):
    return np.array([row.split() for row in grid["cells"].split(";")], float)


def entry(story, name):
    return next(node for node in story["nodes"] if node["name"] == name)


@pytest.mark.parametrize(
    ("network", "batch"),
    [(networks.two_layers, 400), (networks.cnn, 32), (networks.transformer, 32)],
)
def test_a_page_is_small_and_does_not_grow_with_the_batch(network, batch):
    small, large = (len(page_html(network(size)[0].node)) for size in (batch, 8 * batch))
    assert large < min(1.1 * small, 2_000_000)


def test_making_a_page_changes_no_gradient():
    loss, tensors = networks.two_layers()
    page_html(loss.node)
    assert all(tensor.grad is None for tensor in tensors.values())


def test_a_page_uses_the_names_that_it_is_given():
    loss, tensors = networks.scalar()
    names = {tensors["x"].node: "found_earlier"}
    assert "3 * found_earlier" in page_html(loss.node, names)
    assert "3 * found_earlier" in notebook_html(loss.node, names)


def test_a_page_names_the_source_file_but_not_its_folder():
    page = page_html(networks.scalar()[0].node)
    assert "networks.py:" in page
    assert Path(networks.__file__).parent.parent.name + "/" not in page


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((), [0, 1, 2]), ((7,), [0, 1]), ((3, 1), [0, 2]), ((2, 1, 7), [1]), ((1, 3, 7), [0])],
)
def test_each_line_of_a_broadcast_adds_up_to_an_element_of_the_gradient(shape, axes):
    weights = np.arange(42.0).reshape(2, 3, 7)
    b = Tensor(np.ones(shape), requires_grad=True, name="b")
    loss = (b * weights).sum()
    loss.backward()
    summed = entry(tell(loss.node), "b")["paths"][0]["sum"]
    lines = numbers(summed)
    assert (summed["axes"], summed["copies"]) == (axes, 42 // b.size)
    assert lines[:, :-1].sum(axis=1).tolist() == lines[:, -1].tolist()
    assert lines[:, -1].tolist() == b.grad.numpy().ravel()[:6].tolist()


def test_a_matrix_that_multiplies_a_stack_counts_as_broadcast():
    W = Tensor(np.ones((3, 2)), requires_grad=True, name="W")
    V = Tensor(np.ones((1, 2, 2)), requires_grad=True, name="V")
    story = tell((np.ones((5, 4, 3)) @ W @ V).sum().node)
    assert entry(story, "V")["paths"][0]["sum"]["copies"] == 5


def test_paths_past_the_first_few_are_shown_as_one_sum():
    x = Tensor(1.0, requires_grad=True, name="x")
    story = tell(sum(x * factor for factor in range(1, 11)).node)
    shown = entry(story, "x")
    shares = [story["grids"][path["share"]]["cells"] for path in [*shown["paths"], shown["others"]]]
    assert (shares, shown["others"]["count"]) == (["10", "9", "8", "7", "21"], 6)


def test_the_first_and_last_turns_of_a_long_loop_keep_small_arrays_whole(monkeypatch):
    monkeypatch.setattr("tinygrad_edu.viz.page.grids.CELLS", 1000)
    story = tell(networks.rnn(50)[0].node)
    grids = [story["grids"][entry(story, name)["value"]] for name in ("h1", "h25", "h50")]
    assert [numbers(grid).shape for grid in grids] == [(8, 4), (2, 2), (8, 4)]


def test_axes_of_length_one_do_not_hide_an_array():
    b = Tensor(np.arange(3.0).reshape(1, 3, 1, 1), requires_grad=True, name="b")
    story = tell(b.sum().node)
    assert story["grids"][entry(story, "b")["value"]]["cells"] == "0 1 2"


@pytest.mark.parametrize("shape", [(5, 3, 4, 2), (6, 1, 3, 3), (2, 3, 1, 4, 5), (4, 3, 2)])
def test_all_the_matrices_of_a_small_weight_are_kept_in_order(shape):
    W = Tensor(np.arange(np.prod(shape), dtype=float).reshape(shape), requires_grad=True, name="W")
    story = tell(W.sum().node)
    cells = story["grids"][entry(story, "W")["value"]]["cells"]
    assert re.split("[ ;|]", cells) == [*map(str, range(W.size))]


def births(loss):
    return [(x["word"], x["phase"], x["formula"], x["operands"]) for x in tell(loss.node)["births"]]


@np.errstate(all="ignore")
def test_an_overflow_that_leaves_the_loss_finite_is_named_as_the_cause_of_a_nan():
    z = Tensor([1.0, -800.0], requires_grad=True, name="z")
    e = np.exp((-z).named("m")).named("e")
    assert births((1 / (1 + e)).sum()) == [
        ("inf", "forward", "np.exp(m)", [("m", "800")]),
        ("nan", "backward", "de * e", [("de", "0"), ("e", "inf")]),
    ]
    assert not any("cause" in birth for birth in tell((1 / (1 + e)).sum().node)["births"])


def test_a_nan_in_the_data_is_traced_to_it_past_a_harmless_mask():
    x = Tensor([np.nan, 1.0, 2.0], requires_grad=True, name="x")
    mask = np.array([True, True, False])
    assert births(tg.softmax(tg.where(mask, x, -np.inf))[0]) == [("nan", "forward", None, [])]
    assert births(networks.transformer()[0]) == []


@np.errstate(all="ignore")
def test_a_nan_can_be_born_where_shares_add_up():
    x = Tensor(0.0, requires_grad=True, name="x")
    assert births(tg.sqrt(x) - tg.sqrt(x))[-1][:3] == ("nan", "backward", "the sum of its shares")


def test_a_graph_past_the_limit_is_refused_and_a_notebook_says_why():
    loss = networks.chain(MOST_TENSORS)
    with pytest.raises(ValueError, match="10,001 tensors, and the page holds at most 10,000"):
        page_html(loss.node)
    assert "at most 10,000" in notebook_html(loss.node)


def test_a_rule_that_only_runs_on_arrays_still_gets_its_step():
    @tg.op
    def cube(x):
        return x**3

    @cube.gradient("x")
    def _(grad, out, x):
        return np.asarray(grad) * 3 * np.asarray(x) ** 2

    story = tell(cube(Tensor(2.0, requires_grad=True, name="x")).node)
    assert story["grids"][entry(story, "x")["gradient"]]["cells"] == "12"
