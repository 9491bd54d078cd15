"""The stack of the user's calls that each node keeps."""

import tinygrad_edu as tg
from tinygrad_edu.naming.source import MOST_CALLS


def callers(tensor):
    return [code.co_name for code, _ in tensor.node.source]


def test_a_node_knows_the_users_calls_up_to_the_top_of_the_file():
    program = """
class Block(tg.nn.Module):
    def forward(self, x):
        return double(x)

def double(x):
    return 2 * x

def network(x):
    return tg.nn.Sequential(Block())(x)

y = network(tg.Tensor(1.0, requires_grad=True))
"""
    exec(compile(program, "program.py", "exec"), names := {"tg": tg, "__name__": "program"})
    assert callers(names["y"]) == ["double", "forward", "network", "<module>"]


def test_a_deep_recursion_keeps_only_its_innermost_calls():
    def deeper(x, depth):
        return deeper(x, depth - 1) if depth else x + 1

    assert callers(deeper(tg.Tensor(1.0, requires_grad=True), 100)) == ["deeper"] * MOST_CALLS
