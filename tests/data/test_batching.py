import numpy as np
import pytest

import tinygrad_edu as tg


def test_an_epoch_has_each_example_once_beside_its_label():
    tg.seed(0)
    xs, ys = zip(*tg.data.batches(tg.Tensor(np.arange(10)), -np.arange(10), size=4), strict=True)
    order = tg.concatenate(xs).tolist()
    assert [len(x) for x in xs] == [4, 4, 2]
    assert order != sorted(order) == list(range(10))
    assert (-np.concatenate(ys)).tolist() == order


def test_each_epoch_has_a_new_order():
    tg.seed(0)
    first, second = (next(tg.data.batches(range(20), size=20))[0].tolist() for _ in range(2))
    assert first != second


@pytest.mark.parametrize(
    ("arrays", "size", "message"),
    [
        ([np.ones((2, 9)), np.ones((1, 9))], 1, r"one per row.*\(2, 9\), \(1, 9\)"),
        ([], 1, "needs arrays"),
        ([3], 1, "needs arrays"),
        ([[1]], 0, "size must be"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(arrays, size, message):
    with pytest.raises(ValueError, match=message):
        tg.data.batches(*arrays, size=size)
