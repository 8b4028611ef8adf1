"""From files in any layout to samples, and from samples to arrays."""
