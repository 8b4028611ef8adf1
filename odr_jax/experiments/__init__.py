"""A config run under its protocol, and the folder that holds the result."""
