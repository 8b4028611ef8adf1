"""Defaults that the numerical core and the configs share. Configs must not import JAX."""

EMD_WEIGHT = 10.0
"""The paper's λ on gait."""

GEI_SIZE = (128, 88)
FILTERS = (32, 64, 128)
KERNEL_SIZES = (7, 5, 3)
HIDDEN = (1024, 1024)
DROPOUT = 0.3
LEAKY_SLOPE = 0.01
GENDER_WEIGHT = 1.0
