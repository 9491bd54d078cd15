import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.viz import Picture

NAMES = ["<w>", "dir\\", "x\\N", "{w", "p&lt;q", "a->b", "</script>", "θ₁", '"it\'s"', "a\\\\n]"]
SIGNATURES = {"svg": b"<?xml", "png": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph"}


def texts(picture):
    svg = ElementTree.fromstring(picture._repr_svg_())
    return [element.text for element in svg.findall(".//{*}text")]


def square(name="w"):
    w = tg.Tensor(3.0, requires_grad=True, name=name)
    return w * w


def test_a_node_shows_its_name_op_shape_value_and_gradient():
    shown = texts(tg.draw(square().named("L")))
    assert shown[1:8] == ["w", "parameter", "scalar", "value", "3", "gradient", "6"]
    assert shown[8:] == ["L", "multiply", "scalar", "value", "9", "gradient", "1"]


@pytest.mark.parametrize("name", NAMES)
def test_names_are_shown_letter_for_letter(name, tmp_path):
    tg.draw(square(name).named(name)).save(tmp_path / "graph.dot")
    shown = texts(Picture((tmp_path / "graph.dot").read_text(encoding="utf-8")))
    assert shown.count(name) == 2
    assert f"Each gradient is ∂ {name} / ∂ value." in shown


def test_unprintable_letters_are_spelled_out():
    assert r"a\n\x00\ud800" in texts(tg.draw(square("a\n\0\ud800")))


@pytest.mark.parametrize("suffix", SIGNATURES)
def test_each_format_is_saved_with_no_dot_program(suffix, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    path = tmp_path / f"θ graph.{suffix.upper()}"
    tg.draw(square()).save(str(path))
    assert path.read_bytes().startswith(SIGNATURES[suffix])


@pytest.mark.parametrize("name", ["graph.jpg", "graph"])
def test_another_format_is_refused_and_the_file_is_kept(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=r"\.svg, \.png, \.pdf, \.dot"):
        tg.draw(square()).save(tmp_path / name)
    assert (tmp_path / name).read_text() == "mine"


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no folder .*absent"):
        tg.draw(square()).save(tmp_path / "absent" / "graph.svg")


def test_only_a_tensor_can_be_drawn():
    with pytest.raises(TypeError, match="needs a Tensor, not float"):
        tg.draw(square().item())


def test_the_picture_is_the_same_after_backward_and_leaves_grad_alone():
    w = tg.Tensor([1.0, 2.0], requires_grad=True)
    loss = (w * w).sum()
    before = tg.draw(loss).source
    assert w.grad is None
    loss.backward()
    loss.backward()
    with tg.no_grad():
        w -= 1
    assert tg.draw(loss).source == before
    assert w.grad.tolist() == [4, 8]


@pytest.mark.parametrize(
    ("tensor", "reason"),
    [
        (tg.Tensor(2), "requires_grad"),
        (tg.Tensor([True, False]), "requires_grad"),
        (tg.Tensor(np.ones((2, 3, 4, 5)), requires_grad=True) * 2, "one number"),
        (tg.Tensor(np.ones((0, 3)), requires_grad=True) * 2, "one number"),
    ],
)
def test_a_tensor_with_no_gradients_is_drawn_with_the_reason(tensor, reason):
    caption, *shown = texts(tg.draw(tensor))
    assert reason in caption
    assert "value" in shown
    assert "gradient" not in shown


def test_an_infinite_gradient_is_shown_without_a_warning():
    assert "inf" in texts(tg.draw(tg.sqrt(tg.Tensor(0.0, requires_grad=True))))


def test_arrows_say_which_operand_is_which():
    source = tg.draw(1 - tg.Tensor(2.0, requires_grad=True)).source
    assert 'n1 -> n2 [label="  1st"]' in source
    assert 'n0 -> n2 [label="  2nd"]' in source


def test_a_chain_deeper_than_the_call_stack_is_drawn():
    x = tg.Tensor(1.0, requires_grad=True)
    for _ in range(3000):
        x = -x
    assert texts(tg.draw(x)).count("negative") == 3000


def test_importing_the_package_does_not_load_graphviz():
    code = "import sys, tinygrad_edu; print({'graphviz', 'pygraphviz'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_png_of_a_long_graph_has_a_bounded_size(tmp_path):
    x = tg.Tensor(1.0, requires_grad=True)
    for _ in range(100):
        x = -x
    tg.draw(x).save(tmp_path / "graph.png")
    height = int.from_bytes((tmp_path / "graph.png").read_bytes()[20:24])
    assert 8000 < height < 8100
