"""Times the cortical features against plain NumPy, on recordings of several lengths.

    python -m benchmarks.versus_numpy [--seconds 1 3 10 30]

The sound is speechocean762's if ODR_DATA names a folder that holds it, and noise otherwise. Both
sides start from the same 16 kHz samples on the host, resample them, and compute in float32.
"""

import argparse
import os
from functools import partial
from pathlib import Path

import jax
import numpy as np

from benchmarks import numpy_cortical, timing
from odr_jax.features import cortical
from odr_jax.inputs.audio import read_audio

RATE = 16_000  # Hz
# The product cuts the rate filters' faint tails, and samples their outputs sparsely.
TOLERANCE = 0.03  # of the norm


def load_sound(seconds: int) -> np.ndarray:
    if "ODR_DATA" not in os.environ:
        return np.random.default_rng(0).standard_normal(seconds * RATE, np.float32)
    paths = sorted(Path(os.environ["ODR_DATA"], "speechocean762").rglob("*.WAV"))[:seconds]
    return np.concatenate([read_audio(path)[0] for path in paths])[: seconds * RATE]


def product(samples: np.ndarray) -> np.ndarray:
    return np.asarray(cortical(samples, RATE))


def peer(samples: np.ndarray) -> np.ndarray:
    return numpy_cortical.cortical(samples, RATE)


def gap(samples: np.ndarray) -> float:
    ours, theirs = product(samples), peer(samples)
    return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, nargs="+", default=[1, 3, 10, 30])
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes")
    options = parser.parse_args()
    sounds = {seconds: load_sound(seconds) for seconds in options.seconds}

    print(f"{timing.processor()}. JAX {jax.__version__} on {jax.devices()[0]}.")
    print(timing.heading(f"NumPy {np.__version__}"))
    for seconds, sound in sounds.items():
        tasks = partial(product, sound), partial(peer, sound)
        print(timing.compare(f"cortical, {seconds} s", *tasks, 1, options.rounds))

    # Checked last, so that the first timed call is the one that compiles.
    widest = np.max([gap(sound) for sound in sounds.values()])
    if not widest < TOLERANCE:
        raise SystemExit(f"The features are not the same: they differ by {widest:.1%} of the norm.")
    print(f"The features differ by at most {widest:.1%} of the norm.")


if __name__ == "__main__":
    main()
