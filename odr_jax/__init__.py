"""Age and gender estimation by ordinal distribution regression, in JAX.

    run = odr_jax.train(odr_jax.config("gait_demo"), "runs/demo")
    odr_jax.load("runs/demo").predict(["walker.png"]).age

Names are imported on first use, so importing the package does not start JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
