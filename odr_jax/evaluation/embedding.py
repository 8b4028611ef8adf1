"""A model's features, laid out in a plane by t-SNE."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from odr_jax.data.samples import Sample

FEWEST_SAMPLES = 50  # below this, a t-SNE shows little but chance
_MOST_SAMPLES = 400

Embed = Callable[[Sequence[Sample]], np.ndarray | None]


def embedding_of(samples: Sequence[Sample], embed: Embed) -> Float[np.ndarray, "n 2"] | None:
    """Places for a seeded draw of the samples and NaN for the rest, or None if there are none."""
    if len(samples) < FEWEST_SAMPLES:
        return None
    rows = np.sort(np.random.default_rng(0).permutation(len(samples))[:_MOST_SAMPLES])
    features = embed([samples[row] for row in rows])
    if features is None:
        return None
    features = np.asarray(features, np.float32).reshape(len(rows), -1)
    if features.shape[1] < 2 or not np.isfinite(features).all() or (features == features[0]).all():
        return None
    places = np.full((len(samples), 2), np.nan, np.float32)
    places[rows] = _tsne(features)
    return places


def _tsne(features: Float[np.ndarray, "m features"]) -> Float[np.ndarray, "m 2"]:
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    # At this size more threads only wait for each other, and their number would change the result.
    with threadpool_limits(1):
        tsne = TSNE(perplexity=min(30, len(features) / 5), max_iter=400, angle=0.8, random_state=0)
        return tsne.fit_transform(features)
