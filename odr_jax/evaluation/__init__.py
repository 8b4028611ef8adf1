"""Predictions, their metrics and comparison, and the report, for any method."""
