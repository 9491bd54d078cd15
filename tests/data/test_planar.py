import numpy as np

from tinygrad_edu import data


def test_the_flower_has_the_courses_first_point_and_200_of_each_class():
    X, y = data.flower()
    np.testing.assert_allclose(X[0], [1.20444229, 3.57611415], atol=1e-8)
    assert y.tolist() == [0] * 200 + [1] * 200


def test_the_seed_alone_decides_the_flower():
    assert np.array_equal(data.flower(5)[0], data.flower(5)[0])
    assert not np.array_equal(data.flower(5)[0], data.flower(6)[0])
