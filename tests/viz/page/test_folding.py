"""Modules, functions and loops: each is one box and one step, until it is opened."""

import itertools
import random

import numpy as np
import pytest

from tinygrad_edu import Tensor
from tinygrad_edu.core import topological_order
from tinygrad_edu.inspection import find_boxes, find_folds, open_at_first
from tinygrad_edu.viz.formulas import derive

from . import networks
from .screen import SCREEN, TEXTS, assert_shows, box, walk

MODELS = [networks.four_layers, networks.four_layers_written_out, networks.cnn, networks.unet]
MODELS += [networks.rnn, networks.lstm, networks.lstm_layer, networks.transformer]
RECTANGLES = "all => all.map((each) => each.getBoundingClientRect().toJSON())"


@pytest.mark.parametrize("network", MODELS)
def test_at_first_a_model_is_folded_as_in_its_picture_and_fits_the_screen(visit, network):
    loss, _ = network()
    page = visit(loss, size=(1920, 1080))
    whole, names = find_folds(topological_order(loss.node)), derive(loss.node).names
    boxes = [x for x in find_boxes(whole, open_at_first(whole)) if not x.node.is_number]
    wanted = sorted(x.label or names[x.node] for x in boxes)
    assert sorted(page.locator(".node b").all_inner_texts()) == wanted

    assert min(text["size"] for text in page.evaluate(TEXTS)) >= 11
    [view] = page.locator("#graph").evaluate_all(RECTANGLES)
    placed = page.locator(".node").evaluate_all(RECTANGLES)
    for x in placed:
        assert view["left"] <= x["left"] < x["right"] <= view["right"]
        assert view["top"] <= x["top"] < x["bottom"] <= view["bottom"]
    for a, b in itertools.combinations(placed, 2):
        assert a["top"] != b["top"] or a["right"] < b["left"] or b["right"] < a["left"]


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
        names = page.evaluate(found)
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
    points = page.get_attribute(".plot polyline", "points").split()
    drawn = [high - (high - low) * float(point.split(",")[1]) for point in points]
    np.testing.assert_allclose(drawn, np.log10(sizes), atol=0.01)

    page.fill("#panel input", "7")
    page.keyboard.press("Enter")
    assert page.locator(".fold b").all_inner_texts() == ["turns 1 to 6", "turns 8 to 20"]
    box(page, "h7").dispatch_event("click")
    page.keyboard.press("n")
    assert_shows(page.evaluate(SCREEN)["result"], tensors["states"][6].grad)
    page.click(".plot", position={"x": 1, "y": 9})
    assert page.locator(".fold b").all_inner_texts() == ["turns 2 to 20"]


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


def test_of_thousands_of_ops_with_nothing_to_fold_only_those_near_the_step_are_drawn(visit):
    variables = {"h": Tensor(1.0, requires_grad=True), "w": Tensor(1.0, requires_grad=True)}
    exec("h = h * w\n" * 1200, variables)
    page = visit(variables["h"])
    for key in "ArrowRight", "b", "ArrowLeft":
        page.keyboard.press(key)
        assert page.locator(".node").count() <= 450
        assert page.locator("#arrows path").count() <= 900
        assert 0 < page.locator(".node.lit").bounding_box()["y"] < 720
