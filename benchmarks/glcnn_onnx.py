"""ONNX Runtime's side of the GL-CNN benchmark, with all its graph optimisations."""

from functools import cache, partial

import numpy as np
import onnxruntime

from benchmarks import glcnn_case
from benchmarks.glcnn_case import Case
from benchmarks.turns import Side
from odr_jax.parallel import usable_cores


def onnx_runtime(case: Case) -> Side:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = usable_cores()

    def session() -> onnxruntime.InferenceSession:
        return onnxruntime.InferenceSession(case.folder / "glcnn.onnx", options)

    def logits(session: onnxruntime.InferenceSession, images: np.ndarray) -> np.ndarray:
        return session.run(None, {"pixels": images})[0]

    images = case.images()
    chunk = glcnn_case.best_chunk(partial(logits, session()), images)
    # Opening a session is its compiling, so the one that is timed opens in the first call.
    opened = cache(session)

    def work() -> np.ndarray:
        return glcnn_case.in_chunks(partial(logits, opened()), images, chunk)

    return Side(work, work)
