"""The page in real Chromium, read as a learner reads it: from what is on the screen."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Tensor
from tinygrad_edu.viz.page import notebook_html, page_html
from tinygrad_edu.viz.spelling import gradient_name

from . import networks
from .screen import ALL_OPEN, SCREEN, assert_shows, go_to_gradient, walk

playwright = pytest.importorskip("playwright.sync_api")


@pytest.mark.parametrize(
    "network", [networks.scalar, networks.two_layers, networks.cnn, networks.transformer]
)
def test_stepping_to_the_end_and_back_shows_the_numbers_of_backward(visit, network):
    loss, tensors = network()
    page = visit(loss, address=ALL_OPEN)
    loss.backward()
    page.keyboard.press("n")
    screens = walk(page)
    assert len(screens) > 100 or walk(page, "#previous") == screens[::-1]
    assert all(len(screen["lit"]) == 1 for screen in screens[1:-1])
    by_name = {screen["name"]: screen for screen in screens}
    for name, tensor in tensors.items():
        assert by_name[gradient_name(name)]["lit"] == [name]
        assert_shows(by_name[gradient_name(name)]["result"], tensor.grad)
        if tensor.node.op:
            assert_shows(by_name[name]["result"], tensor)


def test_paths_are_seen_adding_up(visit):
    page = visit(networks.scalar()[0])
    go_to_gradient(page, "h")
    assert page.locator(".paths :is(td, .sign)").all_inner_texts() == [*"1+6+6=", "13"]
    assert page.locator("#arrows .lit").count() == 3
    assert page.locator("mark").all_inner_texts() == ["square + h", "h * h", "h * h"]


def test_a_broadcast_is_seen_being_summed(visit):
    loss, tensors = networks.two_layers()
    page = visit(loss)
    loss.backward()
    go_to_gradient(page, "b1")
    assert page.inner_text("h2") == "db1 = dZ1.sum(axis=1, keepdims=True)"
    assert "stretched from (4, 1) to (4, 400)" in page.inner_text("#panel")
    dZ1, db1 = tensors["Z1"].grad.numpy(), tensors["b1"].grad.numpy()
    wanted = np.column_stack([dZ1[:, :3], dZ1[:, 3:].sum(axis=1), db1])
    shown = np.array(page.locator(".broadcast td").all_inner_texts(), float)
    np.testing.assert_allclose(shown, wanted.ravel(), rtol=5e-3)


def test_a_formula_is_also_given_without_its_temporary(visit):
    page = visit(networks.two_layers()[0])
    go_to_gradient(page, "W2")
    assert page.inner_text("h2") == "dW2 = dtmp2 @ A1.T = dZ2 @ A1.T"


def test_a_heat_map_gives_the_number_under_the_pointer(visit):
    x = Tensor(np.arange(400.0).reshape(20, 20), requires_grad=True)
    heat_map = visit(x.sum()).locator("#panel canvas")
    heat_map.hover(position={"x": 1, "y": heat_map.bounding_box()["height"] - 2})
    assert heat_map.page.inner_text(".reading") == "[19, 0] = 380"


NAMES = ["<w>", "dir\\", "x\\N", "{w", "p&lt;q", "a->b", "</script>", "θ₁", "<!--", "$story", "\"'"]


@pytest.mark.parametrize("write", [page_html, notebook_html])
def test_names_are_shown_letter_for_letter(visit, write):
    a, b, c, d, e, f, g, h, i, j, k = (Tensor(1.0, requires_grad=True, name=x) for x in NAMES)
    page = visit(0 + a + b + c + d + e + f + g + h + i + j + k, write)
    frame = page.frames[-1]
    screens = walk(frame)
    assert frame.locator(".parameter b").all_inner_texts() == NAMES
    assert {gradient_name(name) for name in NAMES} <= {screen["name"] for screen in screens}
    for name, screen in zip(NAMES, screens[1:], strict=False):
        assert screen["heading"].endswith(f" + {name}")
    for name in NAMES:
        frame.fill("#search", name)
        frame.press("#search", "Enter")
        assert frame.inner_text("h2 b") == gradient_name(name)


def test_nan_and_inf_are_shown_and_counted_even_outside_the_corner(visit):
    x = Tensor([0.0, -1.0, 4.0, *np.ones(99), -1.0], requires_grad=True, name="x")
    with np.errstate(all="ignore"):
        page = visit(tg.sqrt(x).sum())
    page.keyboard.press("n")
    go_to_gradient(page, "x")
    assert page.locator(".result td").all_inner_texts()[:3] == ["inf", "nan", "0.25"]
    assert page.locator(".result small.bad").all_inner_texts() == ["2 nan", "1 inf"]


@pytest.mark.parametrize(("score", "count"), [(40.0, 1), (30.0, 0)])
def test_a_cross_entropy_says_when_its_log_was_stopped(visit, score, count):
    A = tg.sigmoid(Tensor([1.0, score, 40.0], requires_grad=True))
    J = tg.binary_cross_entropy(A, np.array([1.0, 0.0, 1.0]))
    page = visit(J, address="#forward=J")
    assert page.locator("figure").first.locator("td").all_inner_texts().count("1") == 1 + count
    for _ in "its step", "the last":
        assert page.get_by_text("stopped at -100 in J, for 1 of the").count() == count
        page.keyboard.press("End")


@pytest.mark.parametrize("score", [6.3, 12.0, 25.0])
def test_the_line_to_check_by_hand_checks_near_saturation(visit, score):
    z = Tensor([score, 1.0], requires_grad=True)
    page = visit(np.log(1 - tg.sigmoid(z)).sum(), address="#backward=z")
    da, a, dz = (float(x.split()[-1]) for x in page.locator(".check code").all_inner_texts())
    assert dz == pytest.approx(da * a * (1 - a), rel=5e-3)


@pytest.mark.parametrize("last", [-1.0, 1.0])
def test_the_last_step_says_if_every_gradient_is_zero_even_outside_the_corner(visit, last):
    w = Tensor([*-np.ones(99), last], requires_grad=True)
    text = visit(tg.relu(w).sum(), address="#end").inner_text("#panel")
    assert ("a step changes nothing" in text) == (last < 0)


def test_empty_arrays_and_masks_can_be_stepped_through(visit):
    x = Tensor([1.0, -2.0], requires_grad=True, name="x")
    screens = walk(visit(x[:0].sum() + tg.where(x > 0, x, 0.0).sum()))
    assert next(screen["result"] for screen in screens if screen["name"] == "dx") == [["1", "0"]]


def test_a_lone_parameter_has_a_page(visit):
    screens = walk(visit(Tensor(5.0, requires_grad=True, name="x")))
    assert screens[1]["heading"] == "dx = 1"


def test_a_chain_of_a_thousand_ops_keeps_the_present_step_in_view(visit):
    page = visit(networks.chain(1000), address="#backward=start")
    assert page.evaluate(SCREEN)["result"] == [[f"{1.0001**1000:.4g}"]]
    playwright.expect(page.locator(".node.lit")).to_be_in_viewport(ratio=0.99)


def test_keys_step_and_stop_at_the_ends(visit):
    page = visit(networks.scalar()[0])
    keys = ["ArrowLeft", "ArrowRight", "b", "ArrowLeft", "End", "ArrowRight", "Home"]
    for key, step in zip(keys, [0, 1, 4, 3, 8, 8, 0], strict=True):
        page.keyboard.press(key)
        assert page.inner_text("#counter") == f"{step} / 8"


def test_up_and_down_scroll_a_step(visit):
    page = visit(networks.two_layers()[0], size=(800, 300), address="#end")
    tops = []
    for key in "ArrowDown", "ArrowDown", "ArrowUp":
        page.keyboard.press(key)
        tops.append(page.evaluate("panel.scrollTop"))
    assert 0 < tops[0] == pytest.approx(tops[2], abs=1)
    assert tops[1] > tops[0]


def test_play_runs_to_the_end_and_stops(visit):
    page = visit(networks.scalar()[0], timezone_id="UTC")  # a tab of its own, whose clock we set
    page.clock.install()
    page.click("#play")
    page.clock.run_for(60_000)
    assert (page.inner_text("#counter"), page.inner_text("#play")) == ("8 / 8", "Play")


def test_the_graph_pans_and_zooms_and_the_theme_changes(visit):
    page = visit(networks.scalar()[0])
    box = page.locator(".node").last
    box.hover()
    before = box.bounding_box()
    page.mouse.down()
    page.mouse.move(before["x"] + before["width"] / 2 + 30, before["y"])
    page.mouse.up()
    assert box.bounding_box()["x"] == pytest.approx(before["x"] + 30, abs=1)
    assert page.inner_text("#counter") == "0 / 8"  # a drag is not a click
    page.click("#zoom-in")
    assert box.bounding_box()["width"] == pytest.approx(1.25 * before["width"], abs=1)
    page.click("#theme")
    playwright.expect(page.locator("body")).to_have_css("background-color", "rgb(23, 27, 36)")


def test_past_the_budget_each_step_keeps_its_formula_and_no_gradient_is_partial(visit, monkeypatch):
    loss, tensors = networks.two_layers()
    loss = loss + sum(tensors["W1"].sum() for _ in range(5))  # these paths are within the budget
    monkeypatch.setattr("tinygrad_edu.viz.page.story.BUDGET", 2000)
    page = visit(loss, address=ALL_OPEN)
    loss.backward()
    assert "stops early" in page.inner_text("#panel")
    by_name = {screen["name"]: screen for screen in walk(page)}
    assert_shows(by_name["dW2"]["result"], tensors["W2"].grad)
    assert by_name["db1"]["heading"] == "db1 = dZ1.sum(axis=1, keepdims=True)"
    assert by_name["dW1"]["heading"].endswith(" + …")
    assert by_name["db1"]["result"] == by_name["dW1"]["result"] == []
    assert "not computed" in page.inner_text("#panel")


def test_a_corner_of_one_value_says_so(visit):
    x = Tensor(np.arange(100) // 50 * 1.0, requires_grad=True)
    assert "showing [:32], all\xa00" in visit(x.sum()).inner_text("#panel")
