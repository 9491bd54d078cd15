import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu.strategies import programs
from tinygrad_edu.viz import Picture
from tinygrad_edu.viz.colours import WARM

from . import models

NAMES = ["<w>", "dir\\", "x\\N", "{w", "p&lt;q", "a->b", "</script>", "θ₁", '"it\'s"', "a\\\\n]"]
SIGNATURES = {"svg": b"<?xml", "png": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph"}


def texts(picture):
    svg = ElementTree.fromstring(picture._repr_svg_())
    return [text for element in svg.findall(".//{*}text") if (text := element.text.strip())]


def square(name="w"):
    w = tg.Tensor(3.0, requires_grad=True, name=name)
    return w * w


@pytest.fixture(params=["pygraphviz", "dot"])
def each_graphviz(request, monkeypatch):
    """Either way to lay out a graph, with the other taken away."""
    if request.param == "pygraphviz":
        pytest.importorskip("pygraphviz")
        monkeypatch.setenv("PATH", "")
    elif shutil.which("dot"):
        monkeypatch.setitem(sys.modules, "pygraphviz", None)
    else:
        pytest.skip("There is no dot program.")


def test_with_no_graphviz_the_error_says_how_to_get_it_and_the_file_is_kept(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", "")
    (tmp_path / "graph.svg").write_text("mine")
    with pytest.raises(FileNotFoundError, match="apt install graphviz"):
        tg.draw(square()).save(tmp_path / "graph.svg")
    assert (tmp_path / "graph.svg").read_text() == "mine"
    tg.draw(square()).save(tmp_path / "graph.dot")
    assert (tmp_path / "graph.dot").read_bytes().startswith(b"digraph")


@pytest.mark.parametrize("each_graphviz", ["dot"], indirect=True)
def test_a_failure_of_dot_is_reported_in_its_words(each_graphviz, tmp_path):
    with pytest.raises(OSError, match="syntax error"):
        Picture("digraph {").save(tmp_path / "graph.svg")
    assert not (tmp_path / "graph.svg").exists()


def test_a_node_shows_its_name_op_shape_value_and_gradient():
    shown = texts(tg.draw(square().named("L")))
    assert shown[-14:-7] == ["w", "parameter", "scalar", "value", "3", "gradient", "6"]
    assert shown[-7:] == ["L", "multiply", "scalar", "value", "9", "gradient", "1"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.usefixtures("each_graphviz")
def test_names_are_shown_letter_for_letter(name, tmp_path):
    tg.draw(square().named(name)).save(tmp_path / "graph.dot")
    shown = texts(Picture((tmp_path / "graph.dot").read_text(encoding="utf-8")))
    assert shown.count(name) == 1
    assert f"Each gradient is ∂ {name} / ∂ value." in shown


def test_unprintable_letters_are_spelled_out():
    assert r"a\n\x00\ud800" in texts(tg.draw(square("a\n\0\ud800")))


@pytest.mark.parametrize("suffix", SIGNATURES)
@pytest.mark.usefixtures("each_graphviz")
def test_each_format_is_saved(suffix, tmp_path):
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
    assert re.findall(r"(n\d) -> n2 .*>\s*(\w+)\s*<", source) == [("n0", "1st"), ("n1", "2nd")]


def test_a_chain_deeper_than_the_call_stack_is_drawn():
    x = tg.Tensor(1.0, requires_grad=True)
    for _ in range(3000):
        x = -x
    assert "for _ × 3,000" in texts(tg.draw(x))


def test_drawing_prints_nothing():
    code = "import tinygrad_edu as tg; tg.draw(tg.Tensor(1.0))._repr_svg_(); exit('still heard')"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stderr == "still heard\n"


@pytest.mark.parametrize("depth", [-1, 1.5, "all"])
def test_a_bad_depth_is_refused(depth):
    with pytest.raises(ValueError, match="number of levels"):
        tg.draw(square(), depth)


def test_a_larger_gradient_is_warmer_and_the_legend_gives_the_range():
    picture = tg.draw(tg.Tensor(1.0, requires_grad=True) * 0.001)
    leaf, result = (line for line in picture.source.splitlines() if ">gradient<" in line)
    assert WARM[0] in leaf
    assert WARM[-1] in result
    assert texts(picture)[1].split() == ["gradient", "size", "0.001"]


def test_importing_the_package_does_not_load_graphviz():
    code = "import sys, tinygrad_edu; print({'graphviz', 'pygraphviz'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.usefixtures("each_graphviz")
def test_the_png_of_a_long_graph_has_a_bounded_size(tmp_path):
    x = tg.nn.Sequential(*(tg.nn.Tanh() for _ in range(100)))(tg.Tensor(1.0, requires_grad=True))
    tg.draw(x, depth=1, size=(1000, 20_000)).save(tmp_path / "graph.png")
    height = int.from_bytes((tmp_path / "graph.png").read_bytes()[20:24])
    assert 8000 < height < 8100


@settings(max_examples=40)
@given(programs(), st.sampled_from([None, 0, 1]))
def test_any_program_is_drawn_with_its_gradients(program, depth):
    f, inputs = program
    result = f(*inputs).sum()
    shown = texts(tg.draw(result, depth, size=(9000, 9000)))
    assert ("gradient" in shown) == result.requires_grad


@pytest.mark.parametrize("model", models.MODELS)
@pytest.mark.usefixtures("each_graphviz")
def test_a_model_fits_a_slide_with_text_of_11_pixels(model):
    svg = ElementTree.fromstring(tg.draw(model())._repr_svg_())
    width, height = map(float, svg.get("viewBox").split()[2:])
    smallest = min(float(each.get("font-size")) for each in svg.findall(".//{*}text"))
    assert smallest * min(1920 / width, 1080 / height) >= 11


@pytest.mark.usefixtures("each_graphviz")
def test_columns_run_from_left_to_right_and_keep_the_labels_of_their_arrows():
    svg = ElementTree.fromstring(tg.draw(models.transformer())._repr_svg_())
    across = {each.text.strip(): float(each.get("x")) for each in svg.findall(".//{*}text")}
    rows = [across[f"layers.{n}.weight (48,)"] for n in ("0.0", "1.0", "2.0", "4")]
    assert rows == sorted(rows)
    assert {"logits", "labels"} <= across.keys()


def test_a_narrow_size_gives_one_column_with_values():
    shown = texts(tg.draw(models.cnn(), size=(900, 4000)))
    assert "value" in shown
    assert "tag" not in shown[0]


def test_a_brief_card_still_shows_a_nan():
    x = tg.Tensor(np.full(9, np.nan), requires_grad=True)
    assert "(9,) has nan" in texts(tg.draw(x.sum(), size=(300, 330)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"open": "sigmod"}, "called 'sigmod'. It has 'model_forward', 'for l', "),
        ({"open": "layer 0"}, "'layer 1' to 'layer 3'"),
        ({"size": (12, 8)}, "100 pixels or more"),
        ({"size": 1920}, "a width and a height"),
        ({"size": (0, np.nan)}, "a width and a height"),
        ({"depth": square()}, "go in a list"),
    ],
)
def test_a_bad_choice_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        tg.draw(models.numpy_network(), **arguments)


@pytest.mark.parametrize("name", [True, 3, None, np.tanh, square(), np.ones(2), ["relu", 3]])
@pytest.mark.parametrize("show", [tg.draw, tg.explain])
def test_open_and_close_take_only_names(show, name):
    for option in ("open", "close"):
        with pytest.raises(TypeError, match="a name as a string"):
            show(square(), **{option: name})


def test_an_empty_list_is_refused():
    with pytest.raises(ValueError, match="at least one Tensor, and this list is empty"):
        tg.draw([])


def test_a_loop_can_be_named_with_its_count():
    loss = models.lstm_by_hand(5)
    assert tg.draw(loss, close="for t × 5") == tg.draw(loss, close="for t") != tg.draw(loss)


def test_a_gradient_that_is_only_rounding_does_not_stretch_the_scale():
    a, b = (tg.Tensor(1.0, requires_grad=True) for _ in range(2))
    picture = tg.draw(a * 0.01 + b * 1e-17)
    assert texts(picture)[1].split() == ["gradient", "size", "≤", "0.01"]
    assert min(map(float, re.findall(r"penwidth=(\S+)\]", picture.source))) > 1
