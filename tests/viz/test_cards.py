import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.viz import gradients
from tinygrad_edu.viz.cards import describe


def origins(tensor, depth=None):
    return [card.origin for card in describe(tensor.node, depth).cards]


def by_name(diagram):
    return {card.name: card for card in diagram.cards}


@pytest.mark.parametrize(
    ("depth", "expected"),
    [
        (0, "input Sequential sum"),
        (1, "input Sequential Linear sum"),
        (None, "input Linear Tanh Linear sum"),
        (3, "input parameter parameter linear tanh parameter parameter linear sum"),
    ],
)
def test_modules_fold_to_the_depth(depth, expected):
    model = nn.Sequential(nn.Sequential(nn.Linear(2, 3), nn.Tanh()), nn.Linear(3, 1))
    assert origins(model(np.ones((5, 2))).sum(), depth) == expected.split()


def test_a_folded_layer_lists_its_parameters_with_their_gradient_sizes():
    layer = nn.Linear(2, 3)
    card = describe(layer(np.full((5, 2), -2.0)).sum().node).cards[1]
    assert card.rows == [("weight (3, 2)", 10), ("bias (3,)", 5)]


def test_a_module_with_two_results_has_a_card_for_each():
    class Both(nn.Module):
        def forward(self, x):
            first = tg.exp(-x)
            return first, tg.sin(2 * first)

    a, b = Both()(Tensor(1.0, requires_grad=True))
    cards = describe((a + b).node, 0).cards
    assert [[source for source, _ in card.inputs] for card in cards] == [[], [0], [1], [1, 2]]


def test_the_middle_of_an_unrolled_loop_is_one_card_that_shows_the_gradient_vanish():
    w, h = Tensor(0.5, requires_grad=True, name="w"), Tensor(1.0)
    for _ in range(200):
        h = tg.tanh(w * h)
    cards = describe(h.node).cards
    [gap] = [card for card in cards if card.kind == "gap"]
    assert gap.origin == "384 more steps"
    assert gap.trail == sorted(gap.trail)
    assert gap.trail[0] < 1e-50 < 1e-3 < gap.trail[-1]
    assert all(source < place for place, card in enumerate(cards) for source, _ in card.inputs)
    h.backward()
    assert cards[0].gradient.size == w.grad.item()


def test_an_op_with_thousands_of_operands_has_few_arrows():
    parts = [Tensor(1.0, requires_grad=True) for _ in range(2000)]
    assert sum(len(card.inputs) for card in describe(tg.stack(parts).node).cards) < 20


def test_a_missing_rule_is_named_and_no_partial_gradient_is_shown():
    @tg.op
    def cube(x):
        return x**3

    x, w = Tensor(2.0, True, "x"), Tensor(5.0, True, "w")
    diagram = describe((w * cube(x) + x).node)
    assert "cube has no gradient rule" in diagram.caption
    assert by_name(diagram)["w"].gradient.lines == ["8"]
    assert by_name(diagram)["x"].gradient is None


def test_a_rule_that_raises_is_reported_in_the_caption():
    @tg.op
    def cube(x):
        return x**3

    cube.gradient("x")(lambda grad, out, x: 1 / 0)
    assert "ZeroDivisionError" in describe(cube(Tensor(2.0, True)).node).caption


def test_gradients_stop_at_the_budget_and_those_shown_are_whole(monkeypatch):
    monkeypatch.setattr(gradients, "BUDGET", 25)
    x, w = Tensor(np.ones(10), True, "x"), Tensor(2.0, True, "w")
    diagram = describe((w * (3 * x) + x).sum().node)
    assert "smaller batch" in diagram.caption
    assert by_name(diagram)["w"].gradient.lines == ["30"]
    assert by_name(diagram)["x"].gradient is None


def test_ops_read_as_the_user_wrote_them():
    x = Tensor(np.ones((1, 1, 4, 4)), requires_grad=True)
    assert origins(tg.max_pool2d(x, 2).reshape(-1).var(axis=0) ** 2)[1:] == [
        "max_pool2d(kernel_size=2)",
        "reshape",
        "var(axis=0)",
        "power 2",
    ]
