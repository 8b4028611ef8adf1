"""Training and inference for any Linen module and objective, on any number of devices."""
