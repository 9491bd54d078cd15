"""The formulas of single ops."""

import numpy as np
from hypothesis import given

import tinygrad_edu as tg
from tinygrad_edu.core import backpropagate, topological_order
from tinygrad_edu.strategies import programs
from tinygrad_edu.viz.calls import call_text, operand_labels
from tinygrad_edu.viz.formulas import derive


def test_a_share_includes_the_sum_that_undoes_broadcasting():
    W = tg.Tensor(np.ones((4, 2)), requires_grad=True, name="W")
    b = tg.Tensor(np.ones((4, 1)), requires_grad=True, name="b")
    Z = (W @ tg.Tensor(np.ones((2, 5)), name="X") + b).named("Z").node
    product, derivation = Z.inputs[0], derive(Z)
    assert derivation.forward == {product: "W @ X", Z: "tmp1 + b"}
    assert derivation.shares == {
        (Z, 0): "dZ",
        (Z, 1): "dZ.sum(axis=1, keepdims=True)",
        (product, 0): "dtmp1 @ X.T",
    }


def test_made_up_names_avoid_the_users():
    x = tg.Tensor(1.0, requires_grad=True, name="tmp1")
    assert [*derive((x * 2 + 1).node).names.values()] == ["tmp1", "tmp2", "tmp3"]


def test_each_rule_runs_once_and_on_the_true_gradient():
    seen = []

    @tg.op
    def same(x):
        return x

    @same.gradient("x")
    def _(grad, out, x):
        seen.append(grad.tolist())
        return grad

    h = same(tg.Tensor([1.0, 2.0], requires_grad=True))
    derive((h * h + h).sum().node)
    assert seen == [[3, 5]]


@given(programs())
def test_every_node_has_its_own_name_and_every_share_a_formula(program):
    root = program.f(*program.inputs).node
    derivation = derive(root)
    nodes = [node for node in topological_order(root) if not node.is_number]
    firsts = {}
    for node in nodes:  # only the copies of a plain array share a name
        first = firsts.setdefault(derivation.names[node], node)
        assert first is node or not (first.requires_grad or node.requires_grad)
        np.testing.assert_array_equal(first.value, node.value)
    assert set(derivation.forward) == {node for node in nodes if node.op}
    passes = backpropagate(root, np.ones(root.shape, root.dtype))
    assert set(derivation.shares) == {(node, at) for node, _, shares in passes for at in shares}


def test_how_an_op_is_written_follows_from_where_it_is_exported():
    x = tg.Tensor(np.ones((2, 3)), requires_grad=True, name="x")
    expected = {
        "np.sin(x)": tg.sin(x),
        "tg.gelu(x)": tg.gelu(x),
        "x.cumsum(axis=1)": tg.cumsum(x, 1),
        "tg.logsumexp(x, axis=1)": tg.logsumexp(x, 1),
        "var(x, axis=1)": tg.var(x, 1, ddof=1),  # np.var would not take the op's own options
    }
    assert [derive(y.node).forward[y.node] for y in expected.values()] == [*expected]


def test_a_label_shows_where_each_array_stands_in_an_index():
    x = tg.Tensor(np.ones((2, 3, 4)), requires_grad=True)
    node = x[[0, 1], :, [1, 1]].node
    assert (call_text(node), operand_labels(node)) == (
        "index [i, :, j]",
        ["", "index i", "index j"],
    )
