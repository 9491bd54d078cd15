import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.viz.cards import describe
from tinygrad_edu.viz.columns import lay_out
from tinygrad_edu.viz.folding import Choice

from . import models


@pytest.mark.parametrize("model", models.MODELS)
@pytest.mark.parametrize("size", [(1440, 810), (3000, 400), (1, 1)])
def test_following_the_tags_gives_back_every_arrow(model, size):
    cards = describe([model().node], Choice()).cards
    columns = lay_out(cards, *size).columns
    tags = [card for column in columns for card in column.values() if card.kind == "tag"]
    sent = {tag.name: tag.inputs[0] for tag in tags if tag.inputs}

    def followed(arrow, tag):
        origin = sent[tag.name] if tag.kind == "tag" else arrow
        return arrow._replace(source=origin.source, nodes=origin.nodes)

    arrows = [
        [followed(arrow, column[arrow.source]) for arrow in card.inputs]
        for column in columns
        for card in column.values()
        if card.kind != "tag"
    ]
    assert arrows == [card.inputs for card in cards]


def test_each_result_of_a_card_has_a_tag_of_its_own_name():
    def encode(x):
        h = np.tanh(x)
        return -h, 2 * h

    mu, logvar = encode(tg.Tensor(np.ones(3), requires_grad=True))
    loss = np.sum(np.sin(mu)) + np.sum(np.exp(logvar))
    columns = lay_out(describe([loss.node], Choice(close=["encode"])).cards, 9000, 250).columns
    fed = {
        card.origin: column[card.inputs[0].source]
        for column in columns
        for card in column.values()
        if card.origin in ("sin", "exp")
    }
    assert [(x.kind, x.name) for x in fed.values()] == [("tag", "mu"), ("tag", "logvar")]
