"""Protocols, predictions, metrics and the report, for any method."""
