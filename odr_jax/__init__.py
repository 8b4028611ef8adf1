"""Age and gender estimation by ordinal distribution regression, in JAX."""
