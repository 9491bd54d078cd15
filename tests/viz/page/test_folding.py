"""Modules, functions and loops: each is one box and one step, until it is opened."""

import itertools
import json
import random
import re

import numpy as np
import pytest

from tinygrad_edu import Tensor, nn
from tinygrad_edu.core import topological_order
from tinygrad_edu.inspection import find_boxes, find_folds, is_repetition, open_at_first
from tinygrad_edu.viz.cards import title

from . import networks
from .screen import SCREEN, TEXTS, assert_shows, box, walk

MODELS = [networks.four_layers, networks.four_layers_written_out, networks.cnn, networks.unet]
MODELS += [networks.rnn, networks.lstm_with_a_cell, networks.lstm_layer, networks.transformer]
MODELS += [networks.many_weights, pytest.param(lambda: networks.lstm(10), id="lstm")]
RECTANGLES = "all => all.map((each) => each.getBoundingClientRect().toJSON())"


def name_of(box, names):
    is_module = box.folds and box.folds[0].kind == "module"
    return title(box.folds[0]) if is_module else box.label or names[box.node]["name"]


@pytest.mark.parametrize("network", MODELS)
def test_a_model_fits_the_screen_at_first_and_folds_as_its_picture_does(visit, network):
    loss, _ = network()
    page = visit(loss, size=(1920, 1080))
    assert min(text["size"] for text in page.evaluate(TEXTS)) >= 11
    [view] = page.locator("#graph").evaluate_all(RECTANGLES)
    placed = page.locator(".node").evaluate_all(RECTANGLES)
    for x in placed:
        assert view["left"] <= x["left"] < x["right"] <= view["right"]
        assert view["top"] <= x["top"] < x["bottom"] <= view["bottom"]
    for a, b in itertools.combinations(placed, 2):
        assert a["top"] != b["top"] or a["right"] < b["left"] or b["right"] < a["left"]

    order = topological_order(loss.node)
    in_page = json.loads(page.text_content("#story"))["nodes"]
    names = dict(zip((x for x in order if not x.is_number), in_page, strict=True))
    whole = find_folds(order)
    opened, choices = open_at_first(whole), random.Random(0)
    for _ in range(4):
        boxes = [x for x in find_boxes(whole, opened) if not x.node.is_number]
        wanted = sorted(name_of(x, names) for x in boxes)
        assert sorted(page.locator(".node b").all_inner_texts()) == wanted
        if not (closed := [x.folds[0] for x in boxes if x.folds]):
            break
        fold = choices.choice(closed)
        page.locator(".opener").nth(closed.index(fold)).dispatch_event("click")
        opened -= {*fold.parent.turns} if is_repetition(fold.parent) else set()
        opened |= {fold, fold.example} if is_repetition(fold) else {fold}


@pytest.mark.parametrize("network", [networks.four_layers, networks.cnn, lambda: networks.lstm(5)])
def test_whatever_is_opened_and_closed_each_gradient_is_found_once(visit, network):
    loss, tensors = network()
    page, choices = visit(loss), random.Random(0)
    found = """() => {
      panel.dispatchEvent(new KeyboardEvent("keydown", {key: "b", bubbles: true}));
      const names = [];
      for (; next.ariaDisabled !== "true"; next.click())
        names.push(...[...panel.querySelectorAll(".result b")].map((name) => name.textContent));
      return names;
    }"""
    for _ in range(3):
        choices.choice(page.locator(".opener, .breadcrumbs button").all()).dispatch_event("click")
        names = [x for x in page.evaluate(found) if not x.startswith("share of")]
        assert len(names) == len(set(names))
        assert {f"d{x}" if x.isidentifier() else f"d({x})" for x in tensors} <= set(names)
        box(page, page.locator(".node b").nth(-2).inner_text()).last.dispatch_event("click")


def test_a_learners_sigmoid_is_one_step_with_the_formula_of_the_notes(visit):
    Z = Tensor([0.3, -2.0], requires_grad=True)
    A = networks.sigmoid(Z)
    page = visit((A**2).sum())
    page.keyboard.press("b")
    box(page, "sigmoid").click()
    assert page.inner_text("h2") == "dZ = dA * A * (1 - A)"
    dA, A, dZ = (float(x.split()[-1]) for x in page.locator(".check code").all_inner_texts())
    assert dZ == pytest.approx(dA * A * (1 - A), rel=5e-3)

    closed, boxes = page.evaluate(SCREEN), page.locator(".node").count()
    page.keyboard.press("o")
    assert page.locator(".node").count() == boxes + 3
    assert page.inner_text(".eyebrow") == "Backward · through divide"
    page.keyboard.press("c")
    assert (page.evaluate(SCREEN), page.locator(".node").count()) == (closed, boxes)


def test_a_loop_shows_its_count_what_it_carries_and_the_gradient_over_its_turns(visit):
    loss, tensors = networks.rnn(20)
    page = visit(loss, address="#start&open=")
    loss.backward()
    assert box(page, "for t").inner_text().split("\n") == ["for t", "×20", "carries h"]
    page.keyboard.press("b")
    box(page, "for t").click()
    sizes = [abs(state.grad.numpy()).max() for state in tensors["states"]]
    ends = [x.split(": ") for x in page.locator(".ends span").all_inner_texts()]
    assert [turn for turn, _ in ends] == ["turn 1", "turn 20"]
    np.testing.assert_allclose([float(size) for _, size in ends], sizes[::19], rtol=5e-3)
    high, low = np.log10(np.array(page.locator(".powers span").all_inner_texts(), float))
    points = re.findall(r",(.+?)h", page.get_attribute(".plot .line", "d"))
    drawn = [high - (high - low) * float(y) for y in points]
    np.testing.assert_allclose(drawn, np.log10(sizes), atol=0.01)

    page.fill("#panel input", "7")
    page.keyboard.press("Enter")
    assert page.locator(".fold b").all_inner_texts() == ["turns 1 to 6", "turns 8 to 20"]
    box(page, "h7").dispatch_event("click")
    page.keyboard.press("n")
    assert_shows(page.evaluate(SCREEN)["result"], tensors["states"][6].grad)
    page.click(".plot", position={"x": 1, "y": 9})
    assert page.locator(".fold b").all_inner_texts() == ["turns 2 to 20"]


@pytest.mark.parametrize(("w", "word"), [(1e30, "inf"), (1e-30, "0")])
def test_a_size_with_no_logarithm_is_a_gap_in_the_plot_and_not_a_plateau(visit, w, word):
    w, h = Tensor(np.float32([w]), requires_grad=True), Tensor(np.float32([0]))
    for _ in range(8):
        h = np.tanh(w * h)
    page = visit((-5 * h).sum())
    page.keyboard.press("b")
    box(page, "turns 2 to 8").click()
    assert re.findall("[ML]", page.get_attribute(".plot .line", "d")) == ["M", "L"]
    assert page.get_attribute(".plot .marks", "d").count("M") == 6
    assert page.inner_text(".gaps").endswith(f"a size of {word}.")
    assert page.inner_text(".ends :last-child") == "turn 8: 5"
    assert "sign aside, on a log scale" in page.inner_text(".sizes figcaption")
    assert page.locator("mark").all_inner_texts() == (["w * h"] if word == "inf" else [])


def shown_share(page, name):
    figure = page.locator(".result").filter(has_text=f"share of {name}")
    return np.array(figure.locator("td").all_inner_texts(), float)


def test_a_closed_function_shows_its_share_of_an_input_that_has_another_use(visit):
    x = Tensor([1.0, 2.0], requires_grad=True)
    s = networks.sigmoid(x)
    page = visit((x * s).sum())
    page.keyboard.press("b")
    box(page, "sigmoid").click()
    assert page.inner_text("h2") == "share of dx = ds * s * (1 - s)"
    np.testing.assert_allclose(shown_share(page, "dx"), (x * s * (1 - s)).numpy(), rtol=5e-3)


def test_the_turns_before_and_after_the_open_one_each_show_their_share_of_a_weight(visit):
    w, total = Tensor(1.0, requires_grad=True), Tensor(0.0)
    for t in range(9):
        total = total + w * 2**t  # turn t + 1 sends back 2**t
    page = visit(total + 1000 * w)
    for turn, shares in (4, {"turns 1 to 3": 7, "turns 5 to 9": 496}), (8, {"turn 9": 256}):
        page.keyboard.press("b")
        page.locator(".fold").last.dispatch_event("click")
        page.fill("#panel input", str(turn))
        page.keyboard.press("Enter")
        for name, share in shares.items():
            page.keyboard.press("b")
            box(page, name).dispatch_event("click")
            assert shown_share(page, "dw").tolist() == [share]


def test_a_closed_function_or_module_shows_the_line_that_called_it(visit):
    class Squash(nn.Module):
        def forward(self, x):
            return networks.relu(x)

    def halve(x, times):
        return halve(x / 2, times - 1) / 2 if times else x

    x = Tensor([1.0, 2.0], requires_grad=True)
    y = halve(Squash()(networks.sigmoid(x)), 2)
    page = visit(y.sum(), address="#start&open=")
    lines = {"sigmoid": ["networks.sigmoid(x)"], "Squash": ["Squash()(networks.sigmoid(x))"]}
    for (name, wanted), key in itertools.product(lines.items(), ["Home", "b"]):
        page.keyboard.press(key)
        box(page, name).click()
        assert page.locator("mark").all_inner_texts() == wanted
    page.fill("#search", "halve")
    page.locator(".found button").last.click()  # the inner call, which the outer line did not make
    assert page.locator("mark").all_inner_texts() == []


def test_a_module_is_titled_by_the_attribute_that_holds_it(visit):
    model = networks.UNet()
    page = visit(model(np.ones((2, 1, 8, 8), np.float32)).sum())
    box(page, "middle: Block").click()
    assert " = middle(" in page.inner_text("h2")
    assert page.inner_text("mark") == "self.middle(x)"


def test_our_recurrent_layer_shows_the_gradient_fading_over_its_steps(visit):
    page = visit(networks.lstm_layer(30)[0])
    assert "×30" in box(page, "LSTM").inner_text()
    box(page, "LSTM").click()
    (first, small), (last, large) = (
        x.split(": ") for x in page.locator(".ends span").all_inner_texts()
    )
    assert (first, last) == ("step 1", "step 30")
    assert 0 < float(small) < float(large) / 1000


def test_a_step_has_no_more_to_draw_for_7200_ops_than_for_100(visit):
    def drawn(turns):
        page = visit(networks.rnn(turns)[0])
        steps = [screen["name"][0] for screen in walk(page)]
        return steps, page.locator("#world *").count()

    assert drawn(1440) == drawn(20)


def test_of_many_ops_with_nothing_to_fold_only_those_near_the_step_are_drawn(visit):
    variables = {"h": Tensor(1.0, requires_grad=True), "w": Tensor(1.0, requires_grad=True)}
    exec("h = h * w\n" * 500, variables)
    page = visit(variables["h"])
    for key in "ArrowRight", "b", "ArrowLeft":
        page.keyboard.press(key)
        assert page.locator(".node").count() <= 450
        assert page.locator("#arrows path").count() <= 900
        assert 0 < page.locator(".node.lit").bounding_box()["y"] < 720
