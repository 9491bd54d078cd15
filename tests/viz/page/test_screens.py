"""The page on a phone and on a projector."""

import numpy as np
import pytest

from tinygrad_edu import Tensor

from . import networks
from .screen import TEXTS, box

PHONE = {"size": (390, 800), "has_touch": True, "is_mobile": True}


def test_a_phone_cuts_off_no_number(visit):
    W = Tensor(np.full((3, 6), -1.23e-5), requires_grad=True, name="W")
    losses = [((W * factor).sum(), "W") for factor in (W.numpy(), 1 - 1e-15)]
    for loss, name in [*losses, (networks.two_layers()[0], "b1")]:
        page = visit(loss, address=f"#backward={name}", **PHONE)
        page.tap("#numbers")
        edges = page.locator("td").evaluate_all("x => x.map(x => x.getBoundingClientRect().right)")
        assert 200 < max(edges) <= 390


def test_a_box_is_wide_enough_for_numbers_near_one(visit):
    a = networks.sigmoid(Tensor(30.0, requires_grad=True))
    page = visit(np.log(a) * a, address="#end")
    lines = page.locator(".node > span")
    assert "0.9999999999999" in "".join(lines.all_inner_texts())
    assert lines.evaluate_all("all => all.every((x) => x.scrollWidth <= x.clientWidth)")


def test_a_pinch_zooms_and_a_tap_reads_a_heat_map(visit):
    x = Tensor(np.arange(400.0).reshape(20, 20), requires_grad=True, name="x")
    page = visit(x.sum(), **PHONE)
    before, screen = box(page, "x").bounding_box(), page.context.new_cdp_session(page)
    for kind, apart in ("Start", 40), ("Move", 60), ("Move", 80), ("End", 0):
        fingers = [{"x": 195 + side * apart, "y": 150} for side in (-1, 1) if apart]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
    after = box(page, "x").bounding_box()
    assert after["width"] == pytest.approx(2 * before["width"], rel=0.01)
    assert after["x"] + after["width"] / 2 == pytest.approx(195, abs=2)

    heat_map = page.locator("#panel canvas")
    heat_map.tap(position={"x": heat_map.bounding_box()["width"] - 2, "y": 1})
    assert page.inner_text(".reading") == "[0, 19] = 19"


def test_a_tapped_number_is_in_view_and_on_one_line_and_no_button_covers_the_graph(visit):
    x = Tensor(np.full((32, 32), -6.25e-5), requires_grad=True, name="x")
    page = visit(x.sum(), **PHONE | {"size": (390, 600)})
    heat_map = page.locator("#panel canvas")
    heat_map.evaluate("map => map.scrollIntoView({block: 'end'})")
    place = heat_map.bounding_box()
    page.touchscreen.tap(place["x"] + place["width"] - 2, place["y"] + place["height"] - 20)
    [number] = page.locator(".reading *").evaluate("x => [...x.getClientRects()]")
    assert number["bottom"] <= page.locator("footer").bounding_box()["y"] + 1
    for button in page.locator("#zoom-in, #zoom-out, #fit, #theme").all():
        place = button.bounding_box()
        assert place["y"] + place["height"] < page.locator("#graph").bounding_box()["y"]
        assert place["x"] + place["width"] <= 390


def contrast(colours):
    """As WCAG defines it."""
    shades = np.array(colours) / 255
    linear = np.where(shades <= 0.04045, shades / 12.92, ((shades + 0.055) / 1.055) ** 2.4)
    dark, light = sorted(linear @ [0.2126, 0.7152, 0.0722])
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.parametrize(
    ("network", "theme"),
    [(networks.two_layers, "light"), (networks.rnn, "light")]
    + [(networks.saturated, theme) for theme in ("light", "dark")],
)
def test_on_a_projector_every_step_has_large_type_and_strong_contrast(visit, network, theme):
    page = visit(network()[0])
    if theme == "dark":
        page.keyboard.press("t")
    last = int(page.inner_text("#counter").split()[-1])
    for step in range(last + 1):
        assert page.inner_text("#counter") == f"{step} / {last}"
        texts = page.evaluate(TEXTS)
        assert [x for x in texts if x["size"] < 13.9 or contrast(x["colours"]) < 4.5] == []
        page.keyboard.press("PageDown")  # as a presenter's clicker does


def test_tab_reaches_every_box_and_brings_it_into_view(visit):
    page = visit(networks.two_layers()[0], size=(1280, 400))
    page.focus("#theme")
    for each in page.locator(".node").all():
        page.keyboard.press("Tab")
        assert each.evaluate("box => box === document.activeElement")
    assert 50 < each.bounding_box()["y"] < 300
    page.keyboard.press("Enter")
    assert page.inner_text("h2 b") == page.inner_text(".node >> nth=-1 >> b")


def test_a_tiny_number_is_pale_beside_a_larger_one(visit):
    W = Tensor([[0.09, 0.01]], requires_grad=True, name="W")
    b = Tensor([[2e-7, 1e-7]], requires_grad=True, name="b")
    page = visit((W + b).sum())
    behind = {x["text"]: x["colours"][1] for x in page.evaluate(TEXTS)}
    assert min(behind["2e-07"]) > 250
    assert min(behind["0.09"]) < min(behind["0.01"]) < 220
    opacity = "canvas => canvas.getContext('2d').getImageData(0, 0, 1, 1).data[3]"
    assert box(page, "b").locator(".value").evaluate(opacity) < 10
    assert box(page, "W").locator(".value").evaluate(opacity) > 200

    page = visit((b[0, 0].named("c") * [2e-7, 1e-7, 3e-7, 0.04, 0.05]).sum(), address="#backward=c")
    terms = page.locator(".broadcast td")
    assert terms.all_inner_texts() == ["2e-07", "1e-07", "3e-07", "0.09", "0.09"]
    shades = terms.evaluate_all("all => all.map((x) => getComputedStyle(x).backgroundColor)")
    first, *_, last = (float(shade.split(",")[3].rstrip(")")) for shade in shades)
    assert first < last / 20
