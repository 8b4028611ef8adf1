"""The product timed beside its peers. Only a ratio from one run means anything."""
