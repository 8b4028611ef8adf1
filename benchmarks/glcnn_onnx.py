"""ONNX Runtime's side of the GL-CNN benchmark, with all its graph optimisations."""

from functools import cache, partial

import numpy as np
import onnxruntime

from benchmarks import glcnn_case
from benchmarks.glcnn_case import Case
from benchmarks.turns import Side
from odr_jax.parallel import usable_cores

onnxruntime.disable_telemetry_events()


def write_quantised(case: Case) -> None:
    """All layers, with ranges from the training walkers, or the dense ones from each input."""
    from onnxruntime import quantization

    class Walkers(quantization.CalibrationDataReader):
        batches = ({"pixels": gei[None]} for gei in case.geis("train"))

        def get_next(self) -> dict | None:
            return next(self.batches, None)

    files = case.exact.file("onnx"), case.file("onnx")
    if case.precision == "int8":
        unsigned = quantization.QuantType.QUInt8  # which x86 multiplies fastest
        quantization.quantize_static(*files, Walkers(), per_channel=True, activation_type=unsigned)
    else:
        quantization.quantize_dynamic(*files, ["Gemm", "MatMul"], per_channel=True)


def onnx_runtime(case: Case) -> Side:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = usable_cores()

    def session() -> onnxruntime.InferenceSession:
        return onnxruntime.InferenceSession(case.file("onnx"), options)

    def logits(session: onnxruntime.InferenceSession, images: np.ndarray) -> np.ndarray:
        return session.run(None, {"pixels": images})[0]

    chunk = glcnn_case.best_chunk(partial(logits, session()), case.images())
    # Opening a session is its compiling, so the one that is timed opens in the first call.
    opened = cache(session)
    return glcnn_case.predicting(case, lambda images: logits(opened(), images), chunk)
