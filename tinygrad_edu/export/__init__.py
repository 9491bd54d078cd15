"""`tg.export_onnx`: a model as an ONNX file, which runs without Python.

1. tracing.py calls the model, lists its ops, and translates each into nodes of graph.py.
2. forms.py is the table of translations. Those for indexing are in indexing.py.
3. sizes.py traces again with other batch sizes, to learn which numbers in the graph follow them.
4. file.py writes the result.
"""

from .file import export_onnx

__all__ = ["export_onnx"]
