"""Datasets in any layout, their splits, and batches of them.

dataset = data.load("labels.csv")
train, test = dataset.split(test_fraction=0.2)
for batch in data.batches(train, preprocessor, batch_size=64, epochs=10): ...
"""

from odr_jax import lazy
from odr_jax.data.dataset import Dataset, Sample
from odr_jax.data.examples import Batch, Batches, Examples, batches
from odr_jax.data.selection import load

__all__ = ["Batch", "Batches", "Dataset", "Examples", "Sample", "batches", "load"]

__getattr__ = lazy.exports(__name__, {})  # for `walkers`, which brings SciPy
