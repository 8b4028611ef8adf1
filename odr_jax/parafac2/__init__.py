"""PARAFAC2: matrices that share their columns, decomposed as X_n ≈ U_n H diag(s_n) Wᵀ.

model = parafac2.fit([features, age_indicators], rank=7)    # columns are samples
scores = model.ranking(1, model.sketch(0, new_features))    # [age intervals, new samples]
"""

from odr_jax.parafac2.decomposition import Convergence, Decomposition, fit
from odr_jax.parafac2.slices import Gram

__all__ = ["Convergence", "Decomposition", "Gram", "fit"]
