"""OpenVINO's side of the GL-CNN benchmark, in whichever of its modes is fastest."""

import sys
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from benchmarks import glcnn_case, timing
from benchmarks.glcnn_case import Case
from benchmarks.turns import Side

# OpenVINO and NNCF report their use as they are imported, unless this package is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

_MODES = (("LATENCY", 100), ("THROUGHPUT", 30), ("THROUGHPUT", 150))  # and the images a request


def write_quantised(case: Case) -> None:
    """All layers, with ranges from the training walkers, or the weights of the dense ones."""
    import nncf

    model = openvino.Core().read_model(case.exact.file("onnx"))
    if case.precision == "int8":
        # Asymmetric ranges suit LeakyReLU, so they move the ages less.
        walkers, preset = nncf.Dataset(case.geis("train")[:, None]), nncf.QuantizationPreset.MIXED
        model = nncf.quantize(model, walkers, preset=preset)
    else:
        model = nncf.compress_weights(model, ignored_scope=nncf.Scope(types=["Convolution"]))
    openvino.save_model(model, case.file("xml"), compress_to_fp16=False)


def open_vino(case: Case) -> Side:
    images = case.images()
    modes = [(hint, np.gcd(size, case.size)) for hint, size in _MODES[: case.size]]

    def seconds(mode: tuple[str, int]) -> float:
        work = partial(_compiled(case, *mode), images)
        work()
        return timing.seconds(work)

    # The one that is timed is compiled in its first call.
    compiled = cache(partial(_compiled, case, *min(modes, key=seconds)))
    return glcnn_case.predicting(case, lambda images: compiled()(images), case.size)


def _compiled(case: Case, hint: str, chunk: int) -> Callable[[np.ndarray], np.ndarray]:
    """For chunks of a fixed size. Under "THROUGHPUT", each core takes its own."""
    core, quantised = openvino.Core(), case.precision.startswith("int8")
    model = core.read_model(case.file("xml") if quantised else case.exact.file("onnx"))
    model.reshape([int(chunk), *case.geis().shape[1:]])
    # Left alone, it takes bfloat16 for all that is not quantised, if the processor has it.
    exact = {"INFERENCE_PRECISION_HINT": "f32"} if case.precision == "float32" else {}
    compiled = core.compile_model(model, "CPU", {"PERFORMANCE_HINT": hint} | exact)
    if hint == "LATENCY":
        return partial(glcnn_case.in_chunks, lambda images: compiled(images)[0], size=chunk)
    queue, results = openvino.AsyncInferQueue(compiled), {}
    queue.set_callback(
        lambda request, at: results.update({at: request.get_output_tensor().data.copy()})
    )

    def logits(images: np.ndarray) -> np.ndarray:
        starts = range(0, len(images), chunk)
        for at in starts:
            queue.start_async(images[at : at + chunk], at)
        queue.wait_all()
        return np.concatenate([results[at] for at in starts])

    return logits
