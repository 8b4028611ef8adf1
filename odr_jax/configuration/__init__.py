"""Config fields, their defaults and their checks. Importing them does not import JAX."""
