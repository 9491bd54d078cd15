"""Random programs: that they are sound, that our gradients are right on them, that they shrink."""

import linecache

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings

import tinygrad_edu as tg
from tests.ops.comparing import assert_same
from tests.ops.test_samples import ops_with_rules
from tinygrad_edu.core import Op, topological_order
from tinygrad_edu.ops import activations, products
from tinygrad_edu.strategies import programs
from tinygrad_edu.strategies.graphs import Body
from tinygrad_edu.strategies.lines import LINES, elementwise_line

more_examples = settings(max_examples=settings.default.max_examples * 4)


def graph_of(program):
    return topological_order(program.f(*program.inputs).node)


@more_examples
@given(programs())
def test_gradients_match_finite_differences(program):
    assert tg.gradcheck(program.f, *program.inputs).passed


@given(programs())
def test_second_derivatives_match_finite_differences(program):
    assert tg.gradcheck(program.f, *program.inputs, order=2).passed


@given(programs())
def test_backward_grad_and_jvp_agree_even_at_kinks(program):
    f, inputs = program
    arrays = [x.numpy() for x in inputs]
    f(*inputs).backward()
    gradients = tg.grad(f, range(len(inputs)))(*inputs)
    for x, gradient in zip(inputs, gradients, strict=True):
        assert_same(gradient, x.grad.numpy())
    expected = sum(np.vdot(x.grad.numpy(), x.numpy()) for x in inputs)
    assert tg.jvp(f, arrays, arrays)[1].item() == pytest.approx(expected, rel=1e-9, abs=1e-9)


@more_examples
@given(programs(max_steps=30, dtype=np.float32))
def test_long_programs_stay_finite_in_float32_and_use_every_input(program):
    loss = program.f(*program.inputs)
    loss.backward()
    assert (loss.shape, loss.dtype) == ((), np.float32)
    assert all(np.isfinite(x.grad.numpy()).all() for x in program.inputs)


@given(programs() | programs(dtype=np.float32))
def test_the_printed_code_gives_exactly_the_same_result(program):
    printed = {}
    exec(str(program), printed)
    result = program.f(*program.inputs).item()
    assert printed["f"](*printed["inputs"]).item() == result
    assert [x.dtype for x in printed["inputs"]] == [x.dtype for x in program.inputs]


def test_the_lines_reach_every_op_that_has_rules():
    reached = set()
    for line in LINES:
        body = Body(np.ones)
        body.new_input((3, 2))
        body.add(line, options=3)
        assert body.lines, line
        f, inputs = body.finish()
        # Some ops are only ever another's gradient, or its gradient's gradient.
        f(*inputs).backward(create_graph=True)
        sum((x.grad * x).sum() for x in inputs).backward(create_graph=True)
        reached.update(node.op for node in topological_order(*[x.grad.node for x in inputs]))
    assert ops_with_rules() - reached == set()


@pytest.mark.parametrize(
    ("forward", "operands"),
    [
        (lambda x: np.sinh(x), "{x}"),
        (lambda x: np.log2(x), "{x} * {x} + 0.5"),
        (lambda x: np.arccosh(x), "{x} * {x} + 1.5"),
        (lambda x: np.arcsin(x), "0.5 + 0.4 * tg.sin({x})"),
        (lambda a, b: np.hypot(a, b), "{x}, {y}"),
    ],
)
def test_a_new_elementwise_op_gets_a_line_inside_its_domain(forward, operands):
    assert elementwise_line(Op(forward)) == f"tg.<lambda>({operands})"


@given(programs(lines=["{x} + {y}", "{m} @ {matrix}"]))
def test_a_program_keeps_to_the_lines_that_it_is_given(program):
    nodes = [node for node in graph_of(program) if node.op]
    assert {node.op.name for node in nodes} <= {"add", "matmul", "divide", "sin", "sum"}
    assert all(len(x.shape) == 2 for node in nodes if node.op is tg.matmul for x in node.inputs)


@pytest.mark.parametrize(
    "wanted",
    [
        lambda node: len(set(node.inputs)) == 1 < len(node.inputs) and node.inputs[0].op,
        lambda node: node.op is tg.add and len({x.shape for x in node.inputs} - {()}) == 2,
        lambda node: node.op is tg.relu and (node.inputs[0].value == 0).any(),
        lambda node: node.op is tg.maximum and np.equal(*[x.value for x in node.inputs]).any(),
    ],
    ids=["sharing", "broadcasting", "kink", "tie"],
)
def test_programs_include_the_awkward_cases(wanted):
    search = settings(max_examples=2000, phases=[Phase.generate])
    assert find(programs(), lambda program: any(map(wanted, graph_of(program))), settings=search)


@pytest.mark.parametrize(
    ("op", "operand", "order", "spoil"),
    [
        (activations.softmax_op, "x", 1, lambda share: share * 1.01),
        (products.matmul, "b", 1, lambda share: -share),
        (tg.tanh, "x", 2, tg.core.value_of),
    ],
)
def test_a_planted_fault_shrinks_to_a_small_program(monkeypatch, op, operand, order, spoil):
    rule = op.rules[operand]
    monkeypatch.setitem(op.rules, operand, lambda *args, **options: spoil(rule(*args, **options)))

    @settings(max_examples=1000, phases=[Phase.generate, Phase.shrink], report_multiple_bugs=False)
    @given(programs())
    def check(program):
        if any(node.op is op for node in graph_of(program)):  # the others would only cost time
            tg.gradcheck(program.f, *program.inputs, order=order)

    with pytest.raises(tg.GradientError) as caught:
        check()
    assert caught.value.report.culprit == op.name
    note, printed = "\n".join(caught.value.__notes__), {}
    exec(note[note.index("import numpy") : note.index("\n,")], printed)
    assert note.count("\n    t") - note.count("\n    tg.Tensor") == 1
    assert sum(x.size for x in printed["inputs"]) <= 8
    assert not tg.gradcheck(printed["f"], *printed["inputs"], order=order, raises=False)


def test_a_programs_source_can_be_read_while_it_is_in_use():
    program = find(programs(), lambda program: True)
    code, _ = graph_of(program)[-1].source[0]
    assert "".join(linecache.getlines(code.co_filename)) == str(program.f)


@pytest.mark.parametrize("options", [{"max_steps": 0}, {"dtype": int}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=r", not (0|int64)\."):
        programs(**options)
