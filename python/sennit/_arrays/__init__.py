"""Sennit's own arrays, and other libraries'."""
