import numpy as np

import tinygrad_edu as tg
from tinygrad_edu.core import topological_order
from tinygrad_edu.viz.folding import fold


def test_an_array_given_to_a_model_stands_outside_its_frame():
    model = tg.nn.Sequential(tg.nn.Linear(2, 3), tg.nn.ReLU())
    boxes, _, _ = fold(topological_order(model(np.ones((5, 2))).node), depth=1)
    frames = [(box.node.shape, len(box.around)) for box in boxes]
    assert frames == [((5, 2), 0), ((5, 3), 1), ((5, 3), 1)]
