import random

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.inspection import find_boxes, open_at_first, opening

from ..viz import models
from .test_folds import folds_of


@pytest.mark.parametrize("model", models.MODELS)
def test_whatever_is_open_each_op_is_in_one_box_and_each_box_follows_its_inputs(model):
    whole, rng = folds_of(model()), random.Random(0)
    for share in (0, 0.5, 0.8, 1):
        made, ops = set(), []
        for box in find_boxes(whole, {fold for fold in whole.walk() if rng.random() < share}):
            assert made.issuperset(box.inputs)
            assert made.isdisjoint(box.results)
            made.update(box.results)
            ops += [op for fold in box.folds for op in fold.ops] or [box.node] * bool(box.node.op)
        assert ops == whole.ops


def test_an_opened_loop_shows_one_turn_and_one_box_for_the_rest():
    whole = folds_of(models.lstm_by_hand(30))
    loop = whole.parts[0]
    labels = [box.label for box in find_boxes(whole, opening(loop)) if box.folds]
    assert labels == ["turns 1 to 29", "sigmoid", "sigmoid", "sigmoid"]


def test_an_array_given_to_a_model_stands_outside_its_frame():
    model = tg.nn.Sequential(tg.nn.Linear(2, 3), tg.nn.ReLU())
    whole = folds_of(model(np.ones((5, 2))))
    frames = [(box.node.shape, box.around.label) for box in find_boxes(whole, open_at_first(whole))]
    assert frames == [((5, 2), ""), ((5, 3), "Sequential"), ((5, 3), "Sequential")]
