"""Simulated walkers, for demos and tests. A figure measured on them says nothing of real gait.

`traits` draws a person, `motion` moves their joints, `body` outlines them, `rendering` fills the
outlines, and `population` turns a crowd of them into gait energy images.
"""

from odr_jax.data.walkers.population import Walker, simulate, simulate_frames

__all__ = ["Walker", "simulate", "simulate_frames"]
