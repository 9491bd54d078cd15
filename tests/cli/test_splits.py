import numpy as np

from tinygrad_edu.cli.splits import Examples


def test_holding_out_takes_a_share_of_each_class_and_loses_or_repeats_nothing():
    labels = np.repeat([0, 1, 2], [60, 120, 12])  # sorted, as a folder of classes gives them
    rest, held = Examples(np.arange(len(labels)), labels).hold_out(12)
    assert np.bincount(held.labels).tolist() == [5, 10, 1]
    assert sorted([*rest.images, *held.images]) == list(range(len(labels)))
    assert all(np.array_equal(labels[part.images], part.labels) for part in (rest, held))
