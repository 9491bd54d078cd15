import numpy as np

from tinygrad_edu.viz.excerpts import excerpt, option_text


def test_a_large_array_is_a_heat_map_of_its_first_matrix_with_the_whole_range():
    shown = excerpt(np.arange(20_000).reshape(2, 100, 100))
    assert np.shape(shown.shades) == (8, 16)
    assert (shown.shades[0][0], shown.shades[0][-1], shown.shades[-1][-1]) == (0, 99 / 9999, 1)
    assert (shown.lines, shown.size) == (["0 … 19999"], 19999)


def test_a_nan_outside_the_sample_is_not_hidden():
    assert excerpt(np.insert(np.ones(99), 1, np.nan)).lines == ["nan … nan"]


def test_a_tiny_number_is_not_shown_as_zero():
    assert excerpt(np.float32([1.234e-20, -0.0])).lines == ["1.23e-20  0"]


def test_options_read_as_they_are_typed():
    assert option_text((1,)) == "(1,)"
    assert option_text((..., slice(None), slice(None, None, -1))) == "(..., :, ::-1)"


def test_an_array_of_one_value_says_so():
    assert excerpt(np.full(9, 0.5)).lines == ["all 0.5"]
