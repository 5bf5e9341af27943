"""Checks on a body that Python runs once, and a graph any number of times."""
