"""Ordinal regression: the rank scale, its losses, and objectives that join the two."""

import lazy_loader

# Prediction needs the scale, and does without the Optax that the losses bring.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
