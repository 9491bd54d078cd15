"""Export a function, and compare what onnxruntime makes of the file with what we compute."""

import numpy as np
import onnx
import pytest

import tinygrad_edu as tg
from tinygrad_edu.tensors.containers import for_each, items_of

onnxruntime = pytest.importorskip("onnxruntime")


class File:
    """An exported model, which has passed ONNX's own checks."""

    def __init__(self, path):
        self.proto = onnx.load(path)
        onnx.checker.check_model(self.proto, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.inputs = {x.name: x.shape for x in self.session.get_inputs()}
        self.outputs = {x.name: x.shape for x in self.session.get_outputs()}

    def __call__(self, *inputs):
        arrays = [np.asarray(x) for x in items_of(dict(enumerate(inputs)))]
        return self.session.run(None, dict(zip(self.inputs, arrays, strict=True)))

    def assert_equals(self, f, *inputs, tolerance=1e-5):
        with tg.no_grad():
            result = f(*[for_each(tg.Tensor, x) for x in inputs])
            expected = [np.asarray(x) for x in items_of(result) if x is not None]
        for theirs, ours, shape in zip(self(*inputs), expected, self.outputs.values(), strict=True):
            np.testing.assert_allclose(theirs, ours, tolerance, tolerance, strict=True)
            assert all(a == b for a, b in zip(shape, ours.shape, strict=True) if type(a) is int)


def exported(folder, f, *inputs, **options):
    tg.export_onnx(f, *inputs, path=folder / "model.onnx", **options)
    return File(folder / "model.onnx")
