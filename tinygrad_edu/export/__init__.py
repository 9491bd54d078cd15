"""`tg.export_onnx`: a model as an ONNX file, which runs without Python.

An ONNX file holds a graph much like ours. Each node applies one of ONNX's standard operators, such
as "MatMul" or "Relu", and the weights are constants. To export is to translate our graph into that.

Read exporting.py first. It takes these steps:

1. copying.py makes a copy of the model, in `eval` mode. tracing.py calls it and lists its ops.
2. translating.py turns that list into operators (graph.py), by the table in forms.py.
3. free_axes.py and fitting.py make the graph work for any batch size. You can skip them at first.
4. protobuf.py puts the graph into the file's format.
"""

from .exporting import export_onnx

__all__ = ["export_onnx"]
