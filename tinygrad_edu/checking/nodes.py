"""What the checks ask about a node: which op made it."""

from ..core import Node


def op_of(node: Node) -> str:
    """The name of the op that made a node, or nothing for a leaf and for a user's op."""
    return node.op.name if node.op is not None and node.op.builtin else ""
