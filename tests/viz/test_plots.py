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
    ],
)
def test_bad_input_is_refused_with_the_cause(plot, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        plot(*arguments)
