"""Age and gender with no labels: how well a face fits captions such as "a 34 year old woman".

The package holds the captions as SigLIP's text tower encodes them, so only the image tower runs.
"""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from odr_jax import registry
from odr_jax.inputs.pipeline import Pipeline
from odr_jax.ordinal import RankScale

Prompts = Float[np.ndarray, "2 ages width"]
"""For female and then male, at each of `AGES`. Their length is the softmax's sharpness."""

AGES = np.arange(1, 91)
FILE = Path(__file__).with_name("prompts.npy")


def of(pipeline: Pipeline) -> Prompts | None:
    """They suit only the published weights."""
    return (
        np.load(FILE) if pipeline.weights_digest == registry.WEIGHTS["siglip"].file.sha256 else None
    )


def outputs(
    prompts: Prompts, vectors: Float[np.ndarray, "n length"], scale: RankScale
) -> Float[np.ndarray, "n thresholds+1"]:
    """As a ridge has them: the chance of being above each threshold, and -1 to 1 for being male."""
    pooled = vectors[:, : prompts.shape[-1]]
    pooled = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
    logits = np.tensordot(pooled, prompts.astype(np.float32), (1, 2))
    chances = np.exp(logits - logits.max(axis=(1, 2), keepdims=True))
    chances /= chances.sum(axis=(1, 2), keepdims=True)
    older = chances.sum(axis=1) @ scale.encode(AGES)
    return np.column_stack([older, 2 * chances[:, 1].sum(axis=1) - 1])
