"""The body model behind the simulated walkers of `odr_jax.data.walkers`.

`traits` draws a person, `motion` moves their joints, `body` outlines them, and `rendering` fills
the outlines.
"""
