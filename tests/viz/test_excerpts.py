import numpy as np

from tinygrad_edu.viz.excerpts import excerpt, option_text


def test_a_large_array_shows_its_first_corner_and_whole_range():
    assert excerpt(np.arange(50).reshape(2, 5, 5)) == [
        "[0, :, :]",
        " 0   1   2  …",
        " 5   6   7  …",
        "10  11  12  …",
        " ⋮   ⋮   ⋮  …",
        "min 0, max 49",
    ]


def test_a_nan_outside_the_corner_is_not_hidden():
    assert excerpt(np.append(np.ones(99), np.nan))[-1] == "min nan, max nan"


def test_a_tiny_number_is_not_shown_as_zero():
    assert excerpt(np.float32([1.234e-20, -0.0])) == ["1.23e-20  0"]


def test_options_read_as_they_are_typed():
    assert option_text((1,)) == "(1,)"
    assert option_text((..., slice(None), slice(None, None, -1))) == "(..., :, ::-1)"
