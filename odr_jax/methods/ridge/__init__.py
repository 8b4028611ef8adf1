"""The ordinal ridge: every "older than?" question solved in closed form, on any features."""
