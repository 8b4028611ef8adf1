"""Times the pretrained encoders against `transformers` on PyTorch, on the CPU.

    python -m benchmarks.versus_transformers [--batch-size=16] [--sides 154 224] [--seconds=3]

Both sides read the same weights, run the same layers in float32 on all cores, and take and return
NumPy arrays. JAX is set up as in `odr`, with one virtual device a core.
"""

import argparse
import math
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
import torch
import transformers

from benchmarks import timing, torch_pretrained
from odr_jax import pretrained
from odr_jax.cli.process import restart_with_huge_pages
from odr_jax.inputs.face_embeddings import DINOv2Embedding
from odr_jax.inputs.voice_embeddings import Wav2Vec2Embedding
from odr_jax.models.wav2vec2 import SAMPLE_RATE
from odr_jax.training.devices import Devices

IMAGE_LAYERS, SPEECH_LAYERS = DINOv2Embedding.layers, Wav2Vec2Embedding.layers
IMAGE_SHARE, SPEECH_SHARE = 4, 1  # the samples that a device takes in one call
TOLERANCE = 1e-4

Encode = Callable[[np.ndarray], np.ndarray]
"""From a batch to its hidden states, of shape [layers, n, tokens, width]."""


def product(name: str, layers: tuple[int, ...], devices: Devices) -> Encode:
    params = pretrained.params(name, depth=max(layers))
    encoder, variables = pretrained.encoder(params, layers), devices.replicate({"params": params})

    @devices.inference
    def forward(variables: dict, inputs: jax.Array) -> jax.Array:
        return jax.tree.leaves(encoder.apply(variables, inputs))[0].swapaxes(0, 1)

    return lambda inputs: np.asarray(forward(variables, inputs)).swapaxes(0, 1)


def in_chunks(encode: Encode, inputs: np.ndarray, size: int) -> list[np.ndarray]:
    return [encode(inputs[start : start + size]) for start in range(0, len(inputs), size)]


def best_chunk_size(encode: Encode, inputs: np.ndarray) -> int:
    """How many samples the peer should take at once."""
    encode(inputs[:1])
    sizes = {min(size, len(inputs)) for size in (1, 4, 16)}
    return min(sizes, key=lambda size: timing.seconds(partial(encode, inputs[:size])) / size)


def compare(
    name: str, ours: Encode, theirs: Encode, inputs: np.ndarray, chunk_size: int, rounds: int
) -> str:
    """One row of results. Stops the run unless both sides compute the same states."""
    tasks = (
        partial(in_chunks, ours, inputs, chunk_size),
        partial(in_chunks, theirs, inputs, best_chunk_size(theirs, inputs)),
    )
    row = timing.compare(name, *tasks, len(inputs), rounds)
    found, expected = ours(inputs[:chunk_size])[:, :1], theirs(inputs[:1])
    gap = np.abs(found - expected).max() / np.abs(expected).max()
    if not gap < TOLERANCE:
        raise SystemExit(f"{name}: the states differ by {gap:.0e} of the largest.")
    return f"{row}   differ by {gap:.0e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batch-size", type=int, default=16, help="of images")
    parser.add_argument("--sides", type=int, nargs="*", default=[154, 224], help="in pixels")
    parser.add_argument("--seconds", type=float, default=3, help="in each recording")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes")
    options = parser.parse_args()
    restart_with_huge_pages()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", min(torch.get_num_threads(), 4))
    devices, rng = Devices(), np.random.default_rng(0)
    print(f"{timing.processor()}. JAX {jax.__version__} on {devices}.")
    print(f"transformers {transformers.__version__} on PyTorch {torch.__version__}.")
    print(timing.heading("transformers"))

    ours = product("dinov2", IMAGE_LAYERS, devices)
    theirs = partial(torch_pretrained.dinov2_states, torch_pretrained.dinov2(), layers=IMAGE_LAYERS)
    count = math.ceil(options.batch_size / len(devices)) * len(devices)
    for side in options.sides:
        images = rng.standard_normal((count, side, side, 3), "f")
        name, size = f"DINOv2-small, {side} pixels", IMAGE_SHARE * len(devices)
        print(compare(name, ours, theirs, images, size, options.rounds), flush=True)

    ours = product("wav2vec2", SPEECH_LAYERS, devices)
    peer = torch_pretrained.wav2vec2(max(SPEECH_LAYERS))
    theirs = partial(torch_pretrained.wav2vec2_states, peer, layers=SPEECH_LAYERS)
    size = SPEECH_SHARE * len(devices)
    recordings = rng.standard_normal((2 * size, round(options.seconds * SAMPLE_RATE)), "f")
    name = f"wav2vec 2.0, {options.seconds:g} s"
    print(compare(name, ours, theirs, recordings, size, options.rounds))


if __name__ == "__main__":
    main()
