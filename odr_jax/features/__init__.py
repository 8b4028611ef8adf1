"""From raw recordings to the arrays that a method learns from.

Names are imported on first use, since GEIs and faces need no JAX.
"""

import lazy_loader

# No module may have the name of an export: importing it would put it in the function's place.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
