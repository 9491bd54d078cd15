import pytest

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
    sources = {tag.name: tag.inputs[0][0] for tag in tags if tag.inputs}
    arrows = [
        [(sources[column[at].name] if column[at].kind == "tag" else at, x) for at, x in card.inputs]
        for column in columns
        for card in column.values()
        if card.kind != "tag"
    ]
    assert arrows == [card.inputs for card in cards]
