import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.viz import cards, gradients
from tinygrad_edu.viz.folding import Choice

from . import models


def describe(node, *choice, **named):
    return cards.describe([node], Choice(*choice, **named))


def origins(tensor, *choice, **named):
    return [card.origin for card in describe(tensor.node, *choice, **named).cards]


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


def test_a_module_with_two_results_is_one_card_and_its_arrows_say_which():
    class Both(nn.Module):
        def forward(self, x):
            first = tg.exp(-x)
            return first, tg.sin(2 * first)

    a, b = Both()(Tensor(1.0, requires_grad=True))
    _, both, total = describe((a.named("a") + b.named("b")).node, 0).cards
    assert (both.name, both.rows[0][0]) == ("b", "also a ()")
    arrows = [(x.source, x.label, x.size) for x in total.inputs]
    assert arrows == [(1, "a", pytest.approx(1 + 2 * np.cos(2 / np.e))), (1, "b", 1)]


def test_a_loop_is_shown_once_with_its_count_and_the_gradient_along_what_it_carries():
    w, h = Tensor(0.5, requires_grad=True, name="w"), Tensor(0.0)
    for _ in range(200):
        h = w * h + 1
    assert origins(h) == ["parameter", "input", "multiply", "number", "add", "turns 2 to 200"]
    [(_, sizes)] = describe(h.node).cards[-1].strips
    assert (sizes[0], sizes[-1], sizes) == (0.5**198, 1, sorted(sizes))
    loop = describe(h.node, close=["for _"]).cards[-1]
    assert (loop.origin, loop.strips[0][1][0]) == ("for _ × 200", 0.5**199)


def test_any_turn_can_be_opened_and_the_turns_stay_in_order():
    shown = describe(models.lstm_by_hand().node, open=["turn 40"]).cards
    steps = [card for card in shown if card.around and card.kind != "parameter"]
    turns = [card.around[1].label if card.around[1:] else card.origin for card in steps]
    assert [*dict.fromkeys(turns)] == ["turns 1 to 39", "turn 40", "turns 41 to 99", "turn 100"]


def test_a_recurrent_layer_shows_the_gradient_at_each_step():
    layer, x = nn.RNN(1, 1, bias=False, nonlinearity="relu"), np.ones((10, 1, 1), np.float32)
    layer.load_state_dict({"weight_ih_l0": np.ones((1, 1)), "weight_hh_l0": np.full((1, 1), 0.5)})
    [card] = [card for card in describe(layer(x)[1].sum().node).cards if card.strips]
    assert card.strips == [("steps 1 to 10", [0.5**n for n in range(9, -1, -1)])]


def test_a_loop_over_layers_shows_each_layer_with_its_weights():
    shown = describe(models.numpy_network().node).cards
    layers = [[text.split()[0] for text, _ in x.rows] for x in shown if x.origin == "layer_forward"]
    assert layers == [[f"W{n}", f"b{n}"] for n in (1, 2, 3, 4)]


def test_a_function_of_the_users_is_one_card_until_it_is_opened():
    y = models.sigmoid(Tensor(1.0, requires_grad=True)) * 2
    assert origins(y) == ["parameter", "sigmoid", "number", "multiply"]
    assert origins(y, open=["sigmoid"]) == origins(y, 1)
    assert origins(y, 1)[:3] == ["parameter", "negative", "exp"]


def test_a_name_opens_all_calls_of_a_function_or_the_card_of_one_tensor():
    cost = models.numpy_network()
    assert origins(cost, open=["linear_forward"]).count("matmul") == 4
    second = describe(cost.node).cards[2].name
    assert origins(cost, open=[second])[1:4] == ["layer_forward", "linear_forward", "relu"]
    assert origins(cost, open=["layer 2"]) == origins(cost, open=[second])


def test_the_middle_of_a_long_chain_is_one_card_that_shows_the_gradient_vanish():
    model = nn.Sequential(*(nn.Sigmoid() for _ in range(100)))
    shown = describe(model(Tensor(1.0, requires_grad=True)).node).cards
    [gap] = [card for card in shown if card.kind == "gap"]
    [(_, sizes)] = gap.strips
    assert (gap.origin, sizes) == ("83 more steps", sorted(sizes))
    assert sizes[0] < 1e-50 < 1e-7 < sizes[-1]
    assert all(source < place for place, card in enumerate(shown) for source, *_ in card.inputs)


def test_several_outputs_share_their_cards_and_the_single_number_gives_the_gradients():
    x = Tensor([1.0, 2.0], True, "x")
    y, z, unused = (3 * x).named("y"), tg.exp(x).named("z"), Tensor(1.0, name="unused")
    outputs = [z, y, unused, y.sum().named("loss")]
    shown = by_name(cards.describe([each.node for each in outputs], Choice()))
    assert [shown[name].kind for name in ("y", "z", "loss", "unused")] == [*["result"] * 3, "input"]
    assert (shown["x"].gradient.lines, shown["z"].gradient) == (["3  3"], None)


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


def test_the_data_and_the_labels_are_shown_and_the_rows_of_an_index_are_not():
    def affine(x, w):
        return x.reshape(len(x), -1) @ w + 1

    def cost(scores, y):
        return -np.sum(scores[np.arange(4), y])

    W, X, y = Tensor(np.eye(3), requires_grad=True), np.ones((4, 3)), np.array([0, 2, 1, 1])
    loss = cost(affine(X, W), y) + np.sum(W * W)
    shown = describe(loss.node, 0).cards
    data, labels = (card for card in shown if card.kind == "input")
    assert (data.shape, labels.name, labels.value.lines) == ("(4, 3)", "y", ["0  2  1  1"])


def test_opening_a_loop_shows_each_turn():
    loss = models.lstm_by_hand(30)
    turns = [x for x in describe(loss.node, open=["for t"]).cards if x.origin.startswith("turn")]
    assert [card.origin for card in turns] == [f"turn {n}" for n in range(1, 31)]
    assert max(len(card.inputs) for card in turns) == 3  # h, c and x: the weights are on the card


def test_depth_counts_the_users_functions():
    cost = models.numpy_network()
    assert origins(cost, 0) == ["input", "model_forward", "input", "compute_cost"]
    assert [origins(cost, 1).count("layer_forward"), origins(cost, 2).count("relu")] == [4, 3]


def test_a_function_of_the_users_hides_no_module_within_depth():
    def predict(x):
        return -model(x)

    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh())
    loss = predict(np.ones((5, 2))).sum()
    assert origins(loss, 0) == ["input", "Sequential", "negative", "sum"]
    assert origins(loss, 1) == ["input", "Linear", "Tanh", "negative", "sum"]
    assert "linear" in origins(loss, 2)


def test_a_large_graph_shows_its_gates_and_has_one_card_for_the_loss():
    w, h = Tensor(np.ones((3, 2, 2)), requires_grad=True), Tensor(np.ones(2), requires_grad=True)
    for _ in range(9):
        z = models.sigmoid(w[0, 0] * h + w[0, 1] * h + w[1, 0] * h + w[1, 1])
        r = models.sigmoid(w[2, 0] * h + w[2, 1] * h + w[1, 0] * h + w[1, 1])
        h = z * h + r
    loss = -np.sum(np.log(h)) / 2
    steps = [card for card in describe(loss.node).cards if card.kind != "parameter"]
    assert [card.name for card in steps] == ["z1", "r1", "h1", "h9", "loss"]
    assert steps[-1].origin == "log, sum, negative, divide"
    assert origins(loss, open=["loss"])[-3:] == ["negative", "number", "divide"]


def test_a_loop_of_penalties_is_one_card():
    weights, loss = [Tensor(np.eye(2), requires_grad=True) for _ in range(6)], 0
    for W in weights:
        loss += np.sum(W * W)
    assert origins(loss) == [*["parameter"] * 6, "for W × 6"]


def test_a_module_shows_the_attribute_that_holds_it_and_opens_by_it():
    loss = models.unet()
    assert {"bottom: DoubleConv", "downs.0: DoubleConv", "head: Conv2d"} <= {*origins(loss)}
    assert origins(loss, open=["bottom"]).count("BatchNorm2d") == 2
    assert origins(loss, open=["downs.1.2"]).count("relu") == 1


def test_no_gradient_comes_back_from_a_card_that_has_none():
    x = Tensor([1.0, 2.0], requires_grad=True)
    _, first, second = cards.describe([x.sum().node, x.mean().node], Choice()).cards
    assert [first.inputs[0].size, second.inputs[0].size] == [1, None]


@pytest.mark.parametrize("count", [7, 50])
def test_the_other_turns_send_one_arrow_into_a_stack(count):
    w, states = Tensor(0.5, requires_grad=True), [1.0]
    for _ in range(count):
        states.append(w * states[-1])
    _, others = describe(tg.stack(states[1:]).node).cards[-1].inputs
    assert others.name == f"{count - 1} values"


def test_operands_are_not_labelled_with_letters_of_ours():
    x = Tensor(np.eye(2), requires_grad=True)
    made = [tg.maximum(x, 0), tg.concatenate([x, x + 1, -x]), x[np.array([1, 0])]]
    labels = [[arrow.label for arrow in describe(y.node).cards[-1].inputs] for y in made]
    assert labels == [["1st", "2nd"], ["1st", "2nd", "3rd"], ["", "index i"]]
