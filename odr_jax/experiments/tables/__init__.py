"""The papers' tables: the runs that each needs, and measured figures beside published ones."""
