"""Config fields, their defaults and their checks. Nothing here imports JAX."""
