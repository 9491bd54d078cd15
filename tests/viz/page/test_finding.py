"""Finding a step: by name, by its address, and from an inf or a nan."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Tensor

from . import networks
from .screen import SCREEN, assert_shows, box


def test_the_last_step_says_where_the_inf_and_the_nan_were_born(visit):
    page = visit(networks.saturated()[0])
    page.keyboard.press("End")
    assert page.inner_text("h2") == "Not every number is finite"
    inf, _, nan = page.locator(".alarm").all_inner_texts()
    assert inf.startswith("An inf was born in the forward pass")
    assert inf.endswith("= np.log(tmp4). At [0, 1] it is -inf, from tmp4 = 0.")
    assert nan.endswith("At [0, 1] it is nan, from dexp_out1 = -inf, exp_out1 = 0.")
    assert box(page, "cost").locator(".born").inner_text() == "inf"
    assert box(page, "sigmoid").locator(".born").inner_text() == "nan"

    page.locator(".alarm a").first.click()
    assert page.inner_text("mark") == "np.log(1 - AL)"
    assert page.evaluate(SCREEN)["result"][0][1] == "-inf"
    page.go_back()
    page.locator(".alarm a").last.click()
    assert page.inner_text("mark") == "np.exp(-Z)"
    assert page.evaluate(SCREEN)["result"][0][1] == "nan"


def test_a_page_that_is_saved_after_its_function_returned_has_the_names(visit, tmp_path):
    def explained():
        model = tg.nn.Linear(2, 1)  # whose names are lost when it is freed
        return tg.explain(model(np.ones((3, 2), np.float32)).sum())

    def saved(_):
        explanation.save(tmp_path / "saved.html")
        return (tmp_path / "saved.html").read_text(encoding="utf-8")

    explanation = explained()
    assert "weight" in str(explanation)
    page = visit(Tensor(0.0), saved)
    page.keyboard.press("End")
    names = page.locator("#panel a").all_inner_texts()
    assert len(names) == 2
    assert all(f"{name} = " in str(explanation) for name in names)


def test_a_weight_is_found_by_name_and_the_last_step_links_to_every_one_in_order(visit):
    loss, tensors = networks.transformer()
    page = visit(loss)
    loss.backward()
    page.keyboard.press("n")
    page.keyboard.press("/")
    page.keyboard.type("2.1 query.weight")  # its "t" is no longer the key for the theme
    page.keyboard.press("Enter")
    screen = page.evaluate(SCREEN)
    assert screen["lit"] == ["layers.2.1.query.weight"]
    assert_shows(screen["result"], tensors["layers.2.1.query.weight"].grad)

    page.keyboard.press("End")
    assert page.locator("#panel a").all_inner_texts() == [f"d({name})" for name in tensors]
    page.locator("#panel a").last.click()
    assert page.inner_text("h2 b") == "d(layers.5.bias)"
    page.fill("#search", "nonesuch")
    assert page.inner_text("h2") == "Nothing is called “nonesuch”"


def test_a_box_is_found_by_its_title_and_the_arrows_move_through_what_is_found(visit):
    page = visit(networks.four_layers()[0])
    page.fill("#search", "RELU")
    assert page.locator(".found button").all_inner_texts() == ["relu"] * 3
    page.press("#search", "ArrowDown")
    for key in "ArrowDown", "ArrowDown", "ArrowUp", "Enter":
        page.keyboard.press(key)
    assert page.evaluate(SCREEN)["lit"] == ["relu"]
    assert page.locator("#panel figcaption").last.inner_text().endswith("(7, 50)")  # layer 2's


def test_the_step_is_kept_by_a_double_click_a_reload_and_back(visit):
    page = visit(networks.saturated()[0])
    for name, heading in ("W", "dW"), ("Z", "dZ"):
        box(page, name).dblclick()
        assert page.inner_text("h2 b") == heading
    page.reload()
    assert page.inner_text("h2 b") == "dZ"
    page.go_back()
    assert page.inner_text("h2 b") == "dW"

    page.locator(".opener").first.click()
    page.keyboard.press("ArrowRight")
    screen, boxes = page.evaluate(SCREEN), page.locator(".node").count()
    page.wait_for_url(f"**#backward={screen['name'][1:]}&*")
    page.reload()
    assert (page.evaluate(SCREEN), page.locator(".node").count()) == (screen, boxes)


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("#backward=exp_out1", "dexp_out1"),
        ("#backward=dW", "dW"),
        ("#forward=gone&open=x.99", "Nothing is called “gone”"),
    ],
)
def test_an_address_can_be_written_by_hand(visit, address, name):
    assert visit(networks.saturated()[0], address=address).inner_text("h2 b").startswith(name)


def test_sigmoid_the_loss_and_each_path_can_be_checked_by_hand(visit):
    loss, tensors = networks.two_layers(batch=3)
    page = visit(loss, address="#forward=A2")
    z, a = (tensors[name].numpy()[0, 0] for name in ("Z2", "A2"))
    assert "1 / (1 + exp(-x))" in page.inner_text(".meaning")
    assert page.inner_text(".check") == f"At [0, 0]: Z2 = {z:.4g} gives A2 = {a:.4g}."
    page.keyboard.press("ArrowRight")
    assert "-(y log p + (1 - y) log(1 - p))" in page.inner_text(".meaning")
    assert "the mean of these losses" in page.inner_text("#panel")
    assert page.locator("figcaption b").all_inner_texts() == ["A2", "Y", page.inner_text("h2 b")]

    page = visit(networks.scalar()[0], address="#backward=h")
    path = page.locator(".path").nth(1)
    assert path.locator("h3 code").inner_text() == "dsquare * h"
    shown = path.locator(":is(figcaption b, td)").all_inner_texts()
    assert shown == ["dsquare", "1", "h", "6", "path 2", "6"]


def test_a_convolution_explains_its_words_and_shows_any_filter(visit):
    loss, tensors = networks.cnn()
    page = visit(loss, address="#backward=relu_out1")
    loss.backward()
    meanings = dict(x.split("(", 1) for x in page.locator(".meaning").all_inner_texts())
    assert "blank images" in meanings["unpool"]
    assert "first maximum" in meanings["winners"]
    assert page.locator(".result option").count() == 16

    page.fill("#search", "0.weight")
    page.keyboard.press("Enter")
    assert page.inner_text(".meaning").startswith("conv2d_weight(x, dy): For each filter")
    for chosen in range(16):
        page.select_option(".result select", str(chosen))
        assert_shows(page.evaluate(SCREEN)["result"], tensors["0.weight"].grad[chosen])
    assert page.input_value("figure.gradient:not(.result) select") == "15"  # that filter's channel
    counter = page.inner_text("#counter")
    page.press(".result select", "ArrowRight")
    assert page.inner_text("#counter") != counter

    page.fill("#search", "3.weight")
    page.keyboard.press("Enter")
    page.locator(".result select").first.select_option("31")
    page.locator(".result select").last.select_option("9")
    assert [x.input_value() for x in page.locator("select").all()] == ["31", "9", "31", "9"]
    wanted = tensors["3.weight"].grad.numpy()[31, 9]
    np.testing.assert_allclose(np.array(page.evaluate(SCREEN)["result"], float), wanted, 5e-3)
