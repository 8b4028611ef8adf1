"""Datasets in any layout, their splits, and batches of them.

dataset = data.load("labels.csv")
train, test = dataset.split(test_fraction=0.2)
for batch in data.batches(train, preprocessor, batch_size=64, epochs=10): ...
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
