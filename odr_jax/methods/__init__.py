"""The ways of estimating age, behind one interface."""
