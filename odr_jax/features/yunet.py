"""YuNet (Wu et al., 2023), a face detector of 76,000 weights, as its makers publish it.

OpenCV runs its weights, from the Hugging Face hub or from the file that ODR_YUNET names.
"""

import functools
import os
import threading
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from odr_jax import hub
from odr_jax.errors import InputError, OdrError

Detections = Float[np.ndarray, "faces 15"]
"""A box's left, top, width and height; the x and y of the eyes, the nose and the corners of the
mouth, each pair from the picture's left; then a score from 0 to 1."""

_LEAST_SCORE, _MOST_OVERLAP = 0.2, 0.45
_FILE = hub.File(
    "opencv/face_detection_yunet",
    revision="main",
    sha256="8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    name="face_detection_yunet_2023mar.onnx",
)
_VARIABLE = "ODR_YUNET"

_loading = threading.RLock()  # one thread at a time fetches the weights, or quietens OpenCV


def detect(rgb: UInt8[np.ndarray, "h w 3"]) -> Detections:
    """Faces of about 10 to 300 pixels. Any thread may call it."""
    with _loading:
        run = _detector(os.environ.get(_VARIABLE, ""))
    return run(np.ascontiguousarray(rgb[..., ::-1]))


@functools.cache
def _detector(file: str) -> Callable[[np.ndarray], np.ndarray]:
    cure = f"Download {_FILE.url}, and set {_VARIABLE} to its path."
    try:
        path = Path(file or hub.fetch("YuNet", _FILE, cure))
    except InputError as error:  # which would pass for the fault of each photo in turn
        raise OdrError(error) from error
    thread = threading.local()  # a network keeps state while it runs

    def run(bgr: np.ndarray) -> np.ndarray:
        if not hasattr(thread, "network"):
            thread.network = _network(path)
        thread.network.setInputSize(bgr.shape[1::-1])
        rows = thread.network.detect(bgr)[1]
        return np.empty((0, 15)) if rows is None else rows.astype(float)

    try:
        run(np.zeros((32, 32, 3), np.uint8))
    except cv2.error as error:
        raise OdrError(f"{path} does not hold the face detector. {cure}") from error
    return run


def _network(path: Path) -> cv2.FaceDetectorYN:
    """OpenCV would warn that it ignores a choice of device, though none is made."""
    log, options = cv2.utils.logging, ((32, 32), _LEAST_SCORE, _MOST_OVERLAP)
    with _loading:
        level = log.setLogLevel(log.LOG_LEVEL_ERROR)
        try:
            return cv2.FaceDetectorYN.create(str(path.expanduser()), "", *options)
        finally:
            log.setLogLevel(level)
