import io

import matplotlib
import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.viz import plots

POINTS, CLASSES = tg.data.flower()
IMAGES = np.random.default_rng(0).integers(0, 256, (12, 28, 28))


def right_half(points):
    return points[:, 0] > 0


def test_each_run_gets_a_panel_with_its_losses():
    runs = {f"run {n}": [3.0, 2.0, 1 / n] for n in range(1, 5)}
    panels = plots.loss_curves(runs).axes
    assert {axes.get_title("left"): list(axes.lines[0].get_ydata()) for axes in panels} == runs


def test_the_boundary_lies_where_a_model_of_tensors_says_one_half():
    w = tg.Tensor([1.0, -2.0], requires_grad=True)
    figure = plots.decision_boundary(lambda points: tg.sigmoid(points @ w), POINTS, CLASSES)
    _, boundary, class_0, class_1 = figure.axes[0].collections
    x1, x2 = boundary.get_paths()[0].vertices.T
    assert len(x1) > 100
    np.testing.assert_allclose(x1, 2 * x2, atol=1e-3)
    np.testing.assert_array_equal(class_0.get_offsets(), POINTS[:200])
    np.testing.assert_array_equal(class_1.get_offsets(), POINTS[200:])


def test_the_sheet_shows_each_image_and_marks_the_mistakes():
    cells = plots.digit_sheet(IMAGES, [1] * 11 + [4], [1] * 11 + [9]).axes
    np.testing.assert_array_equal([axes.images[0].get_array() for axes in cells], IMAGES)
    assert [axes.get_xlabel() for axes in cells] == ["1"] * 11 + ["4 (true 9)"]


def test_titles_stay_text_and_no_global_setting_changes():
    before = matplotlib.rcParams.copy()
    title = r"$\not{maths$"
    for figure in (
        plots.loss_curves({title: [1.0, np.nan]}),
        plots.decision_boundary(right_half, POINTS, CLASSES, title),
        plots.digit_sheet(IMAGES[:1], [1], [1], title),
    ):
        svg = io.StringIO()
        figure.savefig(svg, format="svg")
        assert title in svg.getvalue()
    assert dict.__eq__(matplotlib.rcParams, before)


@pytest.mark.parametrize(
    ("plot", "arguments", "cause"),
    [
        (plots.loss_curves, [{}], "at least one run"),
        (plots.loss_curves, [{"run": []}], "a loss in each run"),
        (plots.decision_boundary, [right_half, POINTS.T, CLASSES], "pass X.T"),
        (plots.decision_boundary, [right_half, POINTS, CLASSES + 1], "classes 0 and 1"),
        (plots.decision_boundary, [np.abs, POINTS, CLASSES], "one probability per point"),
        (plots.digit_sheet, [IMAGES, [1], [1]], r"got \(12, 28, 28\), \(1,\)"),
        (plots.digit_sheet, [np.zeros((201, 2, 2)), [1] * 201, [1] * 201], "1 to 200"),
        (plots.activation, [tg.tanh, 1, -1], "not 1 to -1"),
        (plots.activation, [tg.sum], "one value for each input"),
        (plots.gradient_sizes, [tg.Tensor([1.0, 2.0], True)], "single number"),
        (plots.confusion_matrix, [np.eye(3), [0, 1, 2]], "argmax"),
        (plots.confusion_matrix, [[0.7, 0.1], [1, 0]], "not 0.7"),
        (plots.confusion_matrix, [["cat"], ["cat"]], "not 'cat'"),
        (plots.confusion_matrix, [[2], [1], ["a", "b"]], "from 0 to 1, not 2"),
        (plots.filters, [np.ones((10, 784))], "reshape"),
        (plots.filters, [np.ones((65, 64, 1, 1))], "4,096 tiles"),
        (plots.feature_maps, [np.ones((2, 3, 4, 4))], "pick one"),
    ],
)
def test_bad_input_is_refused_with_the_cause(plot, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        plot(*arguments)


def tick_labels(figure):
    return [label.get_text() for label in figure.axes[0].get_xticklabels()]


@pytest.mark.parametrize(
    ("function", "derivative"),
    [
        (tg.tanh, lambda z: 1 / np.cosh(z) ** 2),
        (tg.nn.Identity(), np.ones_like),
        (lambda z: z > 0, np.zeros_like),
    ],
)
def test_an_activation_stands_beside_its_derivative(function, derivative):
    with tg.no_grad():
        (z, values), (_, slopes) = (a.lines[0].get_data() for a in plots.activation(function).axes)
    np.testing.assert_array_equal(values, function(z))
    np.testing.assert_allclose(slopes, derivative(z), atol=1e-12)


def test_gradient_sizes_follow_the_layers_and_leave_out_biases():
    W2, W1 = tg.Tensor([[1.0, 2.0]], True), tg.Tensor(np.eye(2), True)
    b1 = tg.Tensor(np.ones((2, 1)), True)
    loss = (W2 @ tg.tanh(W1 @ POINTS.T + b1)).mean()
    figure = plots.gradient_sizes(loss)
    assert W1.grad is None
    loss.backward()
    assert tick_labels(figure) == ["W1", "W2"]
    sizes = [np.sqrt(np.mean(W.grad.numpy() ** 2)) for W in (W1, W2)]
    np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata(), sizes)


@pytest.mark.parametrize("size", [0.0, np.inf, np.nan])
def test_a_gradient_with_no_place_on_a_log_scale_is_written_out(size):
    figure = plots.gradient_sizes(tg.Tensor(1.0, True) * size)
    figure.savefig(io.BytesIO())
    assert [text.get_text() for text in figure.axes[0].texts] == [f"{size:g}"]


def test_the_confusion_matrix_has_true_classes_in_rows():
    figure = plots.confusion_matrix(tg.Tensor([[1, 1, 1, 0]]), [0, 0, 1, 0], ["$a", "b", "c"])
    counts = {text.get_position(): text.get_text() for text in figure.axes[0].texts}
    assert counts == {(0, 0): "1", (1, 0): "2", (1, 1): "1"}
    assert tick_labels(figure) == ["$a", "b", "c"]


def test_each_filter_is_a_row_of_its_input_channels():
    weight = tg.Tensor(np.arange(1.0, 25).reshape(2, 3, 2, 2), True)
    image = plots.filters(weight).axes[0].images[0]
    np.testing.assert_array_equal(image.get_array()[3:5, 6:8], weight.numpy()[1, 2])
    assert image.get_clim() == (-24, 24)


def test_feature_maps_are_in_reading_order():
    maps = np.arange(1.0, 7).reshape(1, 6, 1, 1)
    mosaic = plots.feature_maps(maps).axes[0].images[0].get_array()
    np.testing.assert_array_equal(mosaic[::2, ::2], [[1, 2, 3], [4, 5, 6]])


def test_a_figure_shows_itself_in_a_notebook():
    assert tg.plots.loss_curves({"run": [1.0]})._repr_png_().startswith(b"\x89PNG")


def test_a_plain_list_of_losses_is_one_run_even_if_they_are_tensors():
    w = tg.Tensor([[1.0]], requires_grad=True)
    [axes] = plots.loss_curves([(3 * w).sum(), 2 * w.sum(), w.sum()]).axes
    assert list(axes.lines[0].get_ydata()) == [3, 2, 1]
    assert all(tick == round(tick) for tick in axes.get_xticks())


def test_a_loss_of_several_numbers_is_refused():
    with pytest.raises(ValueError, match="'run' has 2 a step"):
        plots.loss_curves({"run": [[1.0, 2.0], [3.0, 4.0]]})


@pytest.mark.parametrize(("outputs", "advice"), [(1, "tg.sigmoid"), (2, "tg.softmax")])
def test_scores_are_not_taken_for_probabilities(outputs, advice):
    with pytest.raises(ValueError, match=advice):
        plots.decision_boundary(lambda points: points[:, :outputs], POINTS, CLASSES)
