"""Voices as the mean and the deviation over time of wav2vec 2.0's or Whisper's hidden states."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from odr_jax.features import mel
from odr_jax.features.waveforms import resample, standardise
from odr_jax.inputs.embeddings import Embedding, joined
from odr_jax.models import wav2vec2, whisper


class VoiceEmbedding(Embedding):
    rate: int
    piece_seconds: int
    """Attention's cost grows as the square of a piece's length."""
    steps_a_second: int
    """Of the `signal`, which is padded to whole seconds so that few shapes are compiled."""

    @property
    def length(self) -> int:  # type: ignore[override]
        return len(self.layers) * 2 * self.width

    def signal(self, wave: np.ndarray) -> np.ndarray:
        """What the network takes, from a piece of a wave that has unit power."""
        return wave

    def __call__(self, sounds: Sequence[Any]) -> np.ndarray:
        return joined(np.array([self._statistics(*sound) for sound in sounds]))

    def forward(self, params: PyTree, *inputs: Array) -> Array:
        """The sums over a padded signal's real frames of the states' powers 0, 1 and 2."""
        encoded, mask = self.states(params, *(x[None] for x in inputs))
        states, real = encoded[:, 0], mask[..., None]
        return jnp.stack([jnp.sum(real * states**power, axis=1) for power in range(3)])

    def _statistics(self, samples: np.ndarray, rate: int) -> Float[np.ndarray, "layers 2*width"]:
        wave = resample(standardise(samples, rate), int(rate), self.rate)
        pieces = np.array_split(wave, -(-len(wave) // (self.piece_seconds * self.rate)))
        frames, sums, squares = np.sum([self._sums(self.signal(x)) for x in pieces], 0, float)
        mean = sums / frames
        return np.hstack([mean, np.sqrt((squares / frames - mean**2).clip(0))])

    def _sums(self, signal: np.ndarray) -> np.ndarray:
        padding = np.zeros_like(
            signal, shape=(-len(signal) % self.steps_a_second, *signal.shape[1:])
        )
        return self.run(np.concatenate([signal, padding]), len(signal))


class Wav2Vec2Embedding(VoiceEmbedding):
    """Of the first layer. Later ones keep the words."""

    name, layers, width = "wav2vec2", (1,), wav2vec2.Wav2Vec2Encoder.width
    rate, piece_seconds, steps_a_second = wav2vec2.SAMPLE_RATE, 4, wav2vec2.SAMPLE_RATE


class WhisperEmbedding(VoiceEmbedding):
    """Early layers tell children apart, and later ones adults."""

    name, layers, width = "whisper", (2, 4, 6, 8), whisper.WIDTH
    rate, piece_seconds, steps_a_second = mel.SAMPLE_RATE, 5, mel.SAMPLE_RATE // mel.HOP
    _LEVEL = 0.05  # of full scale, as speech is usually recorded

    def signal(self, wave: np.ndarray) -> np.ndarray:
        return mel.log_mel(self._LEVEL * wave)
